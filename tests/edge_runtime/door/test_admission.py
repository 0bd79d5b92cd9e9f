from edge_runtime.door.admission import Admission, Objection


def seen(admission, track, start, end):
    for tenth in range(round(start * 10), round(end * 10) + 1):
        admission.watch([track], tenth / 10)


def ask(admission, track, person, now, paused=False, just_left=False):
    return admission.objection(track, person, now, paused=paused, just_left=just_left)


def test_one_visit_unlocks_once_even_if_the_face_is_lost_for_a_moment():
    admission = Admission()
    seen(admission, 1, 0, 0.5)
    assert ask(admission, 1, "Ada", 0.5) is None
    seen(admission, 1, 0.5, 60)
    seen(admission, 2, 61, 66)
    assert ask(admission, 2, "Ada", 66) is Objection.SAME_VISIT
    seen(admission, 3, 67, 68)
    assert ask(admission, 3, "Ada", 68) is Objection.SAME_VISIT


def test_someone_else_or_a_resident_who_steps_away_and_returns_gets_in():
    admission = Admission()
    for track, person, start in (1, "Ada", 0), (2, "Ben", 1), (3, "Ada", 4):
        seen(admission, track, start, start + 1)
        assert ask(admission, track, person, start + 1) is None


def test_a_leaver_who_lingers_does_not_reopen_the_door():
    admission = Admission()
    seen(admission, 1, 0, 1)
    assert ask(admission, 1, "Ada", 1, just_left=True) is Objection.JUST_LEFT
    seen(admission, 1, 1, 40)
    seen(admission, 2, 41, 42)
    assert ask(admission, 2, "Ada", 42) is Objection.SAME_VISIT


def test_an_old_frame_opens_nothing_and_does_not_use_up_the_visit():
    admission = Admission()
    seen(admission, 1, 0, 1)
    assert ask(admission, 1, "Ada", 3.5) is Objection.STALE_FRAME
    assert ask(admission, 9, "Ada", 1) is Objection.STALE_FRAME
    seen(admission, 1, 4, 5)
    assert ask(admission, 1, "Ada", 5) is None


def test_paused():
    admission = Admission()
    seen(admission, 1, 0, 1)
    assert ask(admission, 1, "Ada", 1, paused=True) is Objection.PAUSED
