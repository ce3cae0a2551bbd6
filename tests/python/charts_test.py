"""What the charts of a report say, for times that the tests put into its database."""

import re
import sqlite3
from pathlib import Path

import pytest
from custom import answer

GEMM = "gemm m=8 n=16 k=16"


def report_after(changes):
    with sqlite3.connect("hone.db") as database:
        database.executescript(changes)
    database.close()
    return Path(answer("report", "1")["report"]).read_text()


def convergence(page):
    """Gives the trial axis's ticks, the curve's gains and the finals' gain."""
    chart = re.search(r'aria-label="Convergence.*?</svg>', page, re.DOTALL)[0]
    ticks = re.findall(r'text-anchor="middle">([\d.]+)<', chart)
    rows = re.findall(r'<text y="([\d.]+)" dy="4"[^>]*>([\d.]+)<', chart)
    (low_y, low), (high_y, high) = (map(float, rows[at]) for at in (0, -1))

    def gain(y):
        return round(low + (float(y) - low_y) * (high - low) / (high_y - low_y), 2)

    points = re.search(r'points="(.*?)"', chart)[1].split()
    dot = re.search(r'cy="(.*?)"', chart)[1]
    return ticks, [gain(point.split(",")[1]) for point in points], gain(dot)


@pytest.mark.parametrize("confirmed", [1.0, 1.25, 2.0])
def test_a_curve_starts_at_the_default_and_claims_no_more_than_the_finals(confirmed):
    answer("tune", GEMM, "--trials", "2")
    page = report_after(f"""
        UPDATE trials SET time_us = 10, yardstick_us = iif(program_id = yardstick_id, 11.3, 15);
        UPDATE placings SET time_us = 10, default_time_us = {10 * confirmed}, doubt = 'none';
        UPDATE job_items SET ending = 'confirmed';
    """)
    ticks, gains, dot = convergence(page)
    assert ticks == ["1", "2"]
    assert (gains[0], gains[-1], dot) == (1, min(confirmed, 1.5), confirmed)
    assert f">{confirmed:.2f}x<" in page


def test_a_kernel_that_sets_the_roof_has_no_share_of_it():
    answer("tune", GEMM, "--trials", "1")
    answer("tune", GEMM + " b=nk", "--trials", "1")

    def with_times(own, other):
        return report_after(f"""
            DELETE FROM probes;
            UPDATE placings SET time_us = iif(finals_id = 1, {own}, {other});
        """)

    fastest = with_times(1, 2)
    assert "sets the roof itself" in fastest and "% of the roof" not in fastest
    assert "At 50% of the roof" in with_times(2, 1)
    assert "At 99% of the roof" in with_times(1.001, 1)
