"""Lab results, aggregated to one edge for each visit and test."""

from kgtool.loaders.staging import Staged

# DuckDB cannot spill lists to disk while it gathers them, so it takes this many results at a time.
ROWS_PER_SHARE = 2_000_000


def aggregate_labs(staged: Staged) -> None:
    """Make the table ``measured`` from ``lab_rows``, which it drops."""
    shares = -(-staged.size("lab_rows") // ROWS_PER_SHARE)
    staged.run("sql/lab_extremes", shares=shares)
    for share in range(shares):
        staged.run("sql/lab_share", share=share)
    staged.sql.execute("DROP TABLE lab_extremes")
    staged.rename("lab_edges", "measured")
