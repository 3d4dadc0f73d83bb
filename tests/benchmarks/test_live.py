from pisr.benchmarks import bench
from pisr.benchmarks.cli import main
from pisr.runtime.catalog import bundled_names


def test_at_an_easy_rate_the_largest_of_each_kind_is_named():
    results = bench(fps=0.01, size=(37, 21), runs=1)
    names = {name for name in bundled_names() if not name.endswith("-bicubic")}
    assert {row.model for row in results.rows} == names
    assert {fit.model for fit in results.fits} == {n for n in names if n.startswith("large")}
    for fit in results.fits:
        assert fit.model == f"large-x{fit.scale}" + f"-{fit.level}" * (fit.level != "light")
    assert results.failures == [] and not any(row.quality for row in results.rows)


def test_a_model_that_is_too_slow_is_passed_over(monkeypatch, capsys):
    from pisr.benchmarks import live
    from pisr.benchmarks.timing import Timing

    def timed(calls, runs):
        """The large model's median holds 30 frames a second, but its slow frames do not."""
        ((candidate, call),) = calls.items()
        call()
        return {candidate: Timing(20, 40 if candidate.model == "large-x2" else 25)}

    monkeypatch.setattr(live, "in_turns", timed)
    models = "--model", "large-x2", "small-x2", "tiny-x2"
    assert main(["--fps", "30", "--size", "64x36", "--protocol", "rgb", *models]) == 0
    assert "x2, light compression: small-x2 (holds 40.0)" in capsys.readouterr().out


def test_a_rate_that_nothing_holds_fails(fails):
    assert "no model holds 1e+09" in fails(main, "--fps", 1e9, "--size", "16x16", "--runs", 1)
