"""The layout that `decode`, `id_range` and `describe_layout` use when none is passed."""

from pathlib import Path

import pytest
from support import finish, script

import tickflake

# The default depends on every generator that the process has created, so each case has a process.
PROGRAM = """
    import copy, tickflake
    from datetime import UTC, datetime
    from pathlib import Path
    from tickflake import Generator, configure, decode, describe_layout, id_range

    {setup}
    period = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)
    try:
        spec = describe_layout().spec
        assert decode(2**50) == decode(2**50, spec) and id_range(*period) == id_range(*period, spec)
        print(spec)
    except tickflake.InvalidValueError as error:
        print(error.kind, error)
"""
JS53, GENE = "Generator(node=1, layout='js53')", "Generator(node=2, layout='gene')"


def get_default_spec(directory: Path, setup: str, **environment: str) -> str:
    return finish(script(directory, PROGRAM.format(setup=setup)), **environment)


@pytest.mark.parametrize(
    ("setup", "environment", "expected"),
    [
        ("", {}, "twitter"),
        ("", {"TICKFLAKE_LAYOUT": "discord"}, "discord"),
        (f"ids = {JS53}", {}, "js53"),
        (f"ids = {JS53}", {"TICKFLAKE_LAYOUT": "discord"}, "js53"),
        (f"assert decode({JS53}.next_id()).node == 1", {}, "js53"),
        (f"ids = {JS53}; {GENE}", {}, "js53"),
        (f"a, b = {JS53}, {GENE}; a.close(); a.close()", {}, "gene"),
        (f"a, b = {JS53}, {GENE}; c = copy.copy(a); a.close(); del a, b", {}, "js53"),
        (f"configure(Path('unused'), layout='discord'); a, b = {JS53}, {GENE}", {}, "discord"),
    ],
)
def test_the_default_layout(tmp_path, setup, environment, expected):
    actual = get_default_spec(tmp_path, setup, **environment)
    assert actual == tickflake.describe_layout(expected).spec


@pytest.mark.parametrize("setup", [f"a, b = {JS53}, {GENE}", f"{JS53}; {GENE}"])
def test_generators_with_different_layouts_leave_no_default(tmp_path, setup):
    message = get_default_spec(tmp_path, setup)
    assert message.startswith("invalid_config layout is required")
    assert all(tickflake.describe_layout(name).spec in message for name in ("js53", "gene"))


def test_a_generator_decodes_in_its_own_layout_without_a_lease(tmp_path):
    with tickflake.Generator(node=3, layout="js53") as writer:
        id = writer.next_id()
    reader = tickflake.Generator(tmp_path / "ids", layout="js53")
    assert reader.decode(id) == tickflake.decode(id, "js53") != tickflake.decode(id, "twitter")
    assert reader.decode(str(id)).node == 3
    assert not (tmp_path / "ids").exists()
