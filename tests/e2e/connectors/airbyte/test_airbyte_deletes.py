"""Rows that the source has deleted: deletes that lack a cursor, and streams that start over."""

import pytest
from airbytes import INTEGER, STRING, global_state, record, rows, state, stream
from deltas import Delta
from files import save
from support import copy, refusal

UPSERT = ("--incremental", "--mode", "upsert")
DELETE, KEEP = ("--missing-rows", "delete"), ("--missing-rows", "keep")
LOGGED = {"id": INTEGER, "v": INTEGER, "_ab_cdc_deleted_at": STRING}


@pytest.fixture(params=["pg", "ch", "lite", "maria", "bend", "delta"])
def target(request, tmp_path):
    return Delta(tmp_path / "a") if request.param == "delta" else request.getfixturevalue(request.param)


def pairs(target, table="a"):
    if isinstance(target, Delta):
        return target.rows("id, v")
    return [tuple(map(int, row)) for row in target.rows(f"SELECT id, v FROM {table} ORDER BY id, v")]


def delete(key, version=None):
    return record("a", {"id": key, "v": version, "_ab_cdc_deleted_at": "2024-01-31T00:00:00Z"})


def test_a_delete_without_a_cursor_outranks_only_what_came_before_it(scripted, target):
    scripted.has(stream("a", LOGGED))
    copy(scripted.sends(rows("a", *((key, 5) for key in range(1, 8))), state("a", {"at": 1})), target, *UPSERT)
    scripted.sends(
        delete(1),
        rows("a", (2, 4)),  # older than the table's
        rows("a", (3, 9), (3, 8)),  # older than the record before
        rows("a", (4, 9)) + delete(4) + rows("a", (4, 3), (4, 2)),  # made anew
        delete(5) + rows("a", (5, 9)) + delete(5),
        delete(6, 4),  # older than the table's
        delete(7) + rows("a", (7, 1)) + delete(7, 2),
    )
    assert copy(scripted, target, *UPSERT)["warnings"] == []
    assert pairs(target) == [(2, 5), (3, 9), (4, 3), (6, 5)]


def test_so_does_one_in_a_file(lite, tmp_path):
    changes = save(tmp_path / "a.csv", "id,v,gone\n1,5,0\n2,5,0\n1,,1\n2,4,0\n")
    copy(changes, lite, "--mode", "upsert", "--key", "id", "--cursor", "v", "--deleted-when", "gone=1")
    assert pairs(lite) == [(2, 5)]


def test_a_stream_that_starts_over_deletes_the_missing_rows_on_request(scripted, target):
    scripted.has(stream("a", LOGGED))
    copy(scripted.sends(rows("a", (1, 5), (2, 5), (3, 5)), state("a", {"at": 1})), target, *UPSERT, *DELETE)
    scripted.sends(
        rows("a", (2, 2)), state("a", {"at": 2}), rows("a", (2, 1), (3, 5), (4, 1)), delete(3), state("a", {"at": 3})
    )
    assert "--missing-rows delete" in refusal(scripted, target, *UPSERT, "--from-start", status=2)
    copy(scripted, target, *UPSERT, "--from-start", *DELETE, "--checkpoint", "0")
    assert pairs(target) == [(2, 2), (4, 1)]
    # The option does nothing to a stream that goes on.
    copy(scripted.sends(rows("a", (5, 1), (2, 1))), target, *UPSERT, *DELETE)
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 3}
    assert pairs(target) == [(2, 2), (4, 1), (5, 1)]


@pytest.mark.parametrize("first", [("--mode", "replace"), UPSERT], ids=["a full refresh", "no state"])
def test_missing_rows_stay_only_on_request(scripted, lite, first):
    copy(scripted.has(stream("a", LOGGED)).sends(rows("a", (1, 5), (2, 5))), lite, *first)
    assert "--missing-rows keep" in refusal(scripted.sends(rows("a", (2, 1))), lite, *UPSERT, status=2)
    assert len(scripted.calls("read")) == 1
    copy(scripted, lite, *UPSERT, *KEEP)
    assert pairs(lite) == [(1, 5), (2, 1)]


@pytest.mark.parametrize("shares_state", [False, True])
def test_a_start_over_that_fails_deletes_nothing(scripted, lite, shares_state):
    def mark(at):
        return global_state({"lsn": at}, "a", "b") if shares_state else state("a", {"at": at}) + state("b", {"at": at})

    scripted.has(stream("a", LOGGED), stream("b"))
    copy(scripted.sends(rows("a", (1, 1), (2, 1)), mark(1)), lite, *UPSERT)
    scripted.sends(rows("a", (1, 2)), rows("b", (1, 1)), mark(2), {"exit": 1})
    refusal(scripted, lite, *UPSERT, "--from-start", *DELETE, "--checkpoint", "0", status=1)
    assert (pairs(lite), pairs(lite, "b")) == ([(1, 1), (2, 1)], [] if shares_state else [(1, 1)])


def test_a_rebuild_does_not_bring_missing_rows_back(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1), (2, 1)), state("a", {"at": 1})), lite, *UPSERT, "--raw")
    copy(scripted.sends(rows("a", (2, 2), (2, 1))), lite, *UPSERT, "--raw-only", "--from-start", *DELETE)
    copy(scripted, lite, *UPSERT, "--from-raw", *DELETE)
    assert pairs(lite) == [(2, 2)]


@pytest.mark.parametrize("name", ["pg", "ch"])
@pytest.mark.parametrize(("sent", "left"), [([(2, 2), (2, 1)], [(2, 2)]), ([(2, 2)], [(2, 2)]), ([], [])])
def test_a_stream_that_reports_no_deletes_can_be_rid_of_them_too(scripted, request, name, sent, left):
    target = request.getfixturevalue(name)
    copy(scripted.sends(rows("a", (1, 1), (2, 5))), target, *UPSERT)
    copy(scripted.sends(rows("a", *sent)), target, *UPSERT, *DELETE)
    assert pairs(target) == left
