"""Stand a linear model in for a nonlinear one, step by step; and move and weigh particles."""
