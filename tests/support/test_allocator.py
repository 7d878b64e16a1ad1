"""A pause of the garbage collector ends as it began."""

import gc

import pytest

from nmt.support.allocator import collector_paused


def test_the_collector_runs_again_after_the_outermost_pause_even_if_that_fails():
    with pytest.raises(ZeroDivisionError), collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
        raise ZeroDivisionError
    assert gc.isenabled()
