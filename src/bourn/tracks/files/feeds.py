"""CSV that is still being written: its header, and then whole lines as they come."""

import io
from collections.abc import Iterator

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import headers
from bourn.tracks.files.delimited import find_layout
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import Table

_LONGEST_LINE = 1 << 20
_TITLES = 10  # lines above the header


class Feed:
    def __init__(self, stream: io.BufferedIOBase, options: Reading) -> None:
        if options.get("encoding") or options.get("sheet"):
            raise InputError("a feed is CSV in UTF-8; leave out --encoding and --sheet")
        self._stream, head = stream, ""
        layout = find_layout(head, options)
        for _ in range(1 + _TITLES):
            if layout.header.known or not (line := stream.readline(_LONGEST_LINE)):
                break
            head += line.decode("utf-8-sig", errors="replace")
            layout = find_layout(head, options)
        if "\r" in head.replace("\r\n", "").rstrip("\r"):
            raise InputError("the feed ends its lines with CR alone; end them with LF")
        if "\0" in head:
            raise InputError("the feed is not UTF-8; convert it to that encoding")
        if head.strip() and not layout.header.known:
            raise InputError(
                f"the feed has no time column or no position: it begins {head[:60]!r}, and not "
                "with a header such as track,time,lat,lon"
            )
        self.columns, self._separator = layout.header.columns or [], layout.separator

    def __iter__(self) -> Iterator[list[bytes]]:
        """The lines that have come since the last look."""
        rest, filler = b"", b" \r" + self._separator.encode()
        while (more := self._stream.read1(1 << 18)) or rest:
            text, _, rest = (rest + more).rpartition(b"\n") if more else (rest, b"", b"")
            if len(rest) > _LONGEST_LINE:
                raise InputError("a line of the feed is over a megabyte long; it must be CSV")
            if lines := [line for line in text.split(b"\n") if line.strip(filler)]:
                yield lines

    def table(self, lines: list[bytes]) -> Table:
        header = self._separator.join(f"c{k}" for k in range(len(self.columns)))
        try:
            text = b"\n".join([header.encode(), *lines])
            frame = pl.read_csv(text, infer_schema=False, separator=self._separator)
        except pl.exceptions.PolarsError as error:
            raise InputError(str(error).splitlines()[0]) from None
        frame.columns = self.columns
        some = [] if self._separator == "," else frame.head(20).fill_null("").rows()
        commas = headers.has_decimal_commas(some, usual=self._separator == ";")
        rows = pl.int_range(1, frame.height + 1, eager=True)
        return Table(frame, "it", rows, is_text=True, decimal_comma=commas)
