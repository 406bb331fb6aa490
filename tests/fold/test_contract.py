import pytest

from normfusion import Halted
from normfusion.fold.states import pack_states, unpack_states
from tests.support.events import T0, Folded, retraction, said
from tests.support.rows import rows_of


def test_an_integer_id_is_its_digits_and_ids_are_exact():
    assert Folded([said(7), said("7"), said("007"), said("a"), said("A")], policy="every").only["count"] == 4


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    "change",
    [{"speaker": "Mary"}, {"status": "optional"}, {"reliability": 0.5}, {"status": None, "mass": {"omissible": 1}}],
)
def test_a_reused_id_is_rejected_and_the_first_stands(change, together):
    events = [said(), said(**change), said(time=T0, discourse="elsewhere")]
    folded = Folded(*([events] if together else [[event] for event in events]), reliability={"elsewhere": 0.2})
    assert list(folded.errors) == [1] and folded.errors[1].startswith("id:")
    assert folded.documents == Folded([said()]).documents


def test_a_retraction_alone_makes_no_key_and_still_holds():
    assert Folded([retraction()], [said()]).documents == {}


def test_a_frame_with_all_retracted_loses_its_key_and_keeps_its_version():
    assert Folded([said(), retraction()]).documents == {}
    assert Folded([said(), retraction()], [said("e2")]).only["version"] == 3


def test_under_latest_line_order_decides_and_unknown_counts():
    events = [said(id, status) for id, status in [("z", "obligatory"), ("y", "optional"), ("x", "unknown")]]
    assert Folded(events, policy="latest").only["tally"] == {"unknown": 1}
    assert Folded(events[:1], events[1:], [retraction("x")], policy="latest").only["tally"] == {"optional": 1}


def test_flips_go_out_falses_first_and_then_trues_in_reverse():
    flips = Folded([said(1, "obligatory"), said(2, "optional", reliability=0.9999)]).flips
    assert [(flip.status, flip.truth) for flip in flips] == [
        *[("nonoptional", True), ("permissible", True), ("obligatory", True)],
        *[("obligatory", False), ("nonoptional", False), ("omissible", True), ("optional", True)],
    ]


def test_a_full_frame_is_loud():
    folded = Folded([said()], policy="every")
    ((key, state),) = folded.memory.states.items()
    states = unpack_states([state])
    states[1] = 2**62 - 1
    folded.memory.states[key] = pack_states(states)[0]
    with pytest.raises(Halted, match="is full"):
        folded.memory.fold(rows_of([said("e2", time=T0)]))
