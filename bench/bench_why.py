"""How long `weft why` takes, on a report with a bit of everything and on nothing but waits."""

from collections.abc import Iterator

from measure import WEFT, Figure, fastest_cold, make_report

KINDS = {"mixed": "mixed events", "waits": "waits"}


def figures() -> Iterator[Figure]:
    for mix, name in KINDS.items():
        paths = (make_report(mix, count) for count in (10**6, 10**7))
        small, large = (fastest_cold(2, WEFT, "why", path) for path in paths)
        yield Figure(
            f"`weft why` on 10 million {name}",
            f"{large.seconds:.1f} s and {large.peak_mb:.0f} MB; "
            f"{large.seconds / small.seconds:.1f}x the time for a tenth of them",
            "at most 10 s",
            large.seconds <= 10,
        )
