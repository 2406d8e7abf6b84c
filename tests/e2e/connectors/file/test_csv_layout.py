"""The decision on a CSV file's delimiter, title, header, quotes and decimal mark: the table, or advice that gives it."""

import json
import random
import re
import shlex
import subprocess
from dataclasses import dataclass
from decimal import Decimal

import pytest
from files import records, save, types
from support import HEADRACE, copy, refusal


def table(file, *options):
    """The names and then each row, with | between values and ~ for NULL."""
    rows = records(file, *options)
    lines = [rows[0], *(row.values() for row in rows)]
    return ["|".join("~" if value is None else str(value) for value in line) for line in lines]


def save_as_named(folder, text):
    return save(folder / ("t.tsv" if "\t" in text else "t.csv"), text)


PLAIN = {
    "name,city\nann,rome\n": ["name|city", "ann|rome"],
    "name\nann\nname\n": ["name", "ann", "name"],
    "kind,n\ntotal,3\nnet,2\n": ["kind|n", "total|3", "net|2"],
    "kind,note\nnet,a\ntotal,b\n": ["kind|note", "net|a", "total|b"],
    "homeCity,who\nrome,ann\n": ["homeCity|who", "rome|ann"],
    "name\nann\n\nbob\n": ["name", "ann", "~", "bob"],
    "full name\nann lee\nbo li\n\ncy wu\n": ["full name", "ann lee", "bo li", "~", "cy wu"],
    "genres\nDrama|War\nComedy\nWar\n": ["genres", "Drama|War", "Comedy", "War"],
    "name,score\nann,absent\nbob,3\ncy,4\n": ["name|score", "ann|absent", "bob|3", "cy|4"],
    "name,city,,\nann,rome,,\ncy,bern,,check\ndi,lyon,,\n": [
        "name|city|column3|column4",
        "ann|rome|~|~",
        "cy|bern|~|check",
        "di|lyon|~|~",
    ],
    "id,,note,\n1,x,y,\n": ["id|column2|note", "1|x|y"],
    "a,b,,\n1,2,,\n3,4,x,\n": ["a|b|column3", "1|2|~", "3|4|x"],
    ",name\n0,ann\n": ["column1|name", "0|ann"],
    "a,a,a_2,,column4\n1,2,3,4,5\n": ["a|a_3|a_2|column4_2|column4", "1|2|3|4|5"],
    "id,2019,2020\n1,5,2005\n2,7,8\n": ["id|2019|2020", "1|5|2005", "2|7|8"],
    "land,2020-01-22\nDE,5\n": ["land|2020-01-22", "DE|5"],
    '"7",name\n1,ann\n': ["7|name", "1|ann"],
    "#id,name\nx,ann\n": ["#id|name", "x|ann"],
    "# x, y\n1,2\n": ["# x|y", "1|2"],
    "# by ann\n# a, b, c\nname;city\nann;rome\n": ["name|city", "ann|rome"],
    "Report\nid,name\n1,ann\n": ["id|name", "1|ann"],
    "Report\n\nname,city\nann,rome\n": ["name|city", "ann|rome"],
    ",Spending report,\nid,name,amount\n1,ann,2.5\n": ["id|name|amount", "1|ann|2.5"],
    '"unit price","in stock"\n"2.5","3"\n': ["unit price|in stock", "2.5|3"],
    "Report, May\n\nid;price\n1;2,5\n": ["id|price", "1|2.5"],
    "name;price, EUR\nann;3,50\n": ["name|price, EUR", "ann|3.50"],
    'id,note\n1,"Hello\nBest, Ann"\n': ["id|note", "1|Hello\nBest, Ann"],
    'id,note\n1,"a\nb,c"\n': ["id|note", "1|a\nb,c"],
    'id,note\n1,"a\n2,b"\n3,"c,d"\n': ["id|note", "1|a\n2,b", "3|c,d"],
    'note\n"two\nlines"\n': ["note", "two\nlines"],
    'size 27",n\rx 5",2\r': ['size 27"|n', 'x 5"|2'],
    'size 27",n\r1,2\r': ['size 27"|n', "1|2"],
    "a,b\n1,x,\n2,y,\n3,z\n": ["a|b", "1|x", "2|y", "3|z"],
    "a,b\n1,x, \n2,y, \n": ["a|b", "1|x", "2|y"],
    '"a";"b"\n"1";"x";"\n"\n': ["a|b", "1|x"],
    "s1\ts2\ts3\nann\t1\t2\t3\nbob\t4\t5\t6\n": ["column1|s1|s2|s3", "ann|1|2|3", "bob|4|5|6"],
    "x,x,x,state\nann,1,2,3,good\n": ["column1|x|x_2|x_3|state", "ann|1|2|3|good"],
    "c1,c2,c3,n\nann,1,2,3,\n": ["c1|c2|c3|n", "ann|1|2|3"],
}


@pytest.mark.parametrize("text", PLAIN)
def test_a_file_with_one_plausible_reading_needs_no_option(tmp_path, text):
    assert table(save_as_named(tmp_path, text)) == PLAIN[text]


# For each file, each piece of advice in its refusal, and the table that it gives.
DOUBTFUL = {
    "lat;price\n48.137;3,50\n52.520;4,25\n": {
        "--decimal point": ["lat|price", "48.137|3.50", "52.520|4.25"],
        "--decimal comma": ["lat|price", "48137|3.50", "52520|4.25"],
    },
    'a,b\n"1,234",2.5\n': {"--decimal point": ["a|b", "1234|2.5"], "--decimal comma": ["a|b", "1.234|2.5"]},
    "a;b\n1.234;2.5\n": {"--decimal point": ["a|b", "1.234|2.5"], "--decimal comma": ["a|b", "1234|2.5"]},
    "a,b\n12/25/2024,03/04/2024\n": {
        "--date-order dmy": ["a|b", "2024-12-25|2024-04-03"],
        "--date-order mdy": ["a|b", "2024-12-25|2024-03-04"],
    },
    "genres\nDrama|War\nComedy|Family\n": {
        "--skip-lines 0 --delimiter none": ["genres", "Drama|War", "Comedy|Family"],
        "--skip-lines 1 --header yes": ["Drama|War", "Comedy|Family"],
    },
    "price\n1,5\n2,25\n": {
        "--skip-lines 0 --delimiter none": ["price", "1.50", "2.25"],
        "--skip-lines 1 --header no": ["column1|column2", "1|5", "2|25"],
    },
    "name\nann\nLee, Bo\ncy\n": {"--delimiter none": ["name", "ann", "Lee, Bo", "cy"]},
    "# exported 2024-05-01, by ann\nid,amount\n1,2.5\n": {"--skip-lines 1": ["id|amount", "1|2.5"]},
    "Exported today, by ann\nname,city\nann,rome\n": {"--skip-lines 1": ["name|city", "ann|rome"]},
    "name,,\nann,none,none\nbob,1,2\n": {"--skip-lines 0": ["name|column2|column3", "ann|none|none", "bob|1|2"]},
    "Meetings,,,\nwho,what,,\nann,tea,,\nbob,tea,,\ncy,tea,,\nwho,where,why,cost\nann,rome,fair,5\n": {
        "--skip-lines 1 --header yes": [
            "who|what|column3|column4",
            "ann|tea|~|~",
            "bob|tea|~|~",
            "cy|tea|~|~",
            "who|where|why|cost",
            "ann|rome|fair|5",
        ]
    },
    "Meetings,,\nwho,what,\n,tea,\n,tea,\nwhere,why,cost\nrome,,5\n": {
        "--skip-lines 1 --header yes": ["who|what|column3", "~|tea|~", "~|tea|~", "where|why|cost", "rome|~|5"]
    },
    "sep=;\rReport;\rid;name\r1;ann\r": {"--skip-lines 2": ["id|name", "1|ann"]},
    "Sales of May\namount\n1\n": {"--skip-lines 1": ["amount", "1"]},
    ",value\na,unknown\nb,1\n": {"--skip-lines 0": ["column1|value", "a|unknown", "b|1"]},
    "time,heat\ns,K\n1,2\n": {"--skip-lines 0": ["time|heat", "s|K", "1|2"], "--skip-lines 1": ["s|K", "1|2"]},
    "a,b\nx,1,2\ny,3,4\n": {
        "--skip-lines 0 --fill-short-rows": ["a|b|column3", "x|1|2", "y|3|4"],
        "--skip-lines 0 --row-names": ["column1|a|b", "x|1|2", "y|3|4"],
        "--skip-lines 1 --header no": ["column1|column2|column3", "x|1|2", "y|3|4"],
    },
    "c1,c2,c3\nann,1,2,good\n": {"--fill-short-rows": ["c1|c2|c3|column4", "ann|1|2|good"]},
    '"a","b"\n"r1",1,""\n': {"--row-names": ["column1|a|b", "r1|1|"]},
    '"x"\n"1",2.5\n"2",3.5\n': {"--row-names": ["column1|x", "1|2.5", "2|3.5"]},
    'id;"note\n1;x\n': {"--ignore-quotes": ['id|"note', "1|x"]},
    "7,ann,2.5\n": {"--header no": ["column1|column2|column3", "7|ann|2.5"]},
    "1,0,0\n2,0,5\n": {
        "--header no": ["column1|column2|column3", "1|0|0", "2|0|5"],
        "--header yes": ["1|0|0_2", "2|0|5"],
    },
    "ann,rome\nbob,bern\n": {
        "--header no": ["column1|column2", "ann|rome", "bob|bern"],
        "--header yes": ["ann|rome", "bob|bern"],
    },
    "id,n\r\n1,2\r\n\ufeffid,n\r\n3,4\r\nid,n\r\n": {"--repeated-headers skip": ["id|n", "1|2", "3|4"]},
    "name,city\nann,rome\nname,city\n": {"--repeated-headers keep": ["name|city", "ann|rome", "name|city"]},
    "id,note,n\n1,a,2\n,Subtotal,2\n2,b,3\nTotal:,,5\n\n": {
        "--totals skip": ["id|note|n", "1|a|2", "2|b|3"],
        "--totals keep": ["id|note|n", "1|a|2", "~|Subtotal|2", "2|b|3", "Total:|~|5"],
    },
    "ann\n": {"--header no": ["column1", "ann"]},
    "Ann,Kansas City\nBob,Bern\n": {"--header no": ["column1|column2", "Ann|Kansas City", "Bob|Bern"]},
    "name,ann\ncity,rome\n": {"--header no": ["column1|column2", "name|ann", "city|rome"]},
    "# by cy\nann,rome\nbob,bern\n": {"--header no --skip-lines 1": ["column1|column2", "ann|rome", "bob|bern"]},
    "ann,rome\nbob,rome\n": {"--header no": ["column1|column2", "ann|rome", "bob|rome"]},
    "ann,5kg\nbob,12kg\n": {"--header no": ["column1|column2", "ann|5kg", "bob|12kg"]},
    "ann,yes\nbob,no\n": {"--header no": ["column1|column2", "ann|True", "bob|False"]},
    "name,type\nname,text\n": {"--header yes": ["name|type", "name|text"]},
    "ann,NA\nbob,2\n": {"--header no": ["column1|column2", "ann|NA", "bob|2"]},
    "ann@x.org,rome\nbob@x.org,bern\n": {"--header no": ["column1|column2", "ann@x.org|rome", "bob@x.org|bern"]},
    "id,b|c\nx,y|z\n": {"--delimiter ','": ["id|b|c", "x|y|z"], "--delimiter '|'": ["id,b|c", "x,y|z"]},
    'id\tnote\n1\t"open\n2\tmiddle\n3\t27"\n': {
        "--ignore-quotes": ["id|note", '1|"open', "2|middle", '3|27"'],
        "--trust-quotes": ["id|note", "1|open\n2\tmiddle\n3\t27"],
    },
    'a,b,c\nx,"open,y\nz,w,27"\n': {"--ignore-quotes": ["a|b|c", 'x|"open|y', 'z|w|27"']},
    'id,"note\n1,27"\n2,x\n': {"--ignore-quotes": ['id|"note', '1|27"', "2|x"]},
    'a|b\nx|"open\na "b" c|y\n': {"--ignore-quotes": ["a|b", 'x|"open', 'a "b" c|y']},
    'a;b;c\nx;"open;8,19\ny;"open;3,72\n': {"--ignore-quotes": ["a|b|c", 'x|"open|8.19', 'y|"open|3.72']},
    'id,note\n1,"a;b;c;d\nx;1;2;3\ny;4;5;6"\n': {"--delimiter ','": ["id|note", "1|a;b;c;d\nx;1;2;3\ny;4;5;6"]},
    "a,b,c\n1,x\n2\n3,y,4\n": {"--fill-short-rows": ["a|b|c", "1|x|~", "2|~|~", "3|y|4"]},
    "a,b\n,\n1,2\n,\n": {"--keep-blank-rows": ["a|b", "~|~", "1|2", "~|~"], "--skip-blank-rows": ["a|b", "1|2"]},
}


@pytest.mark.parametrize("text", DOUBTFUL)
def test_following_the_advice_of_a_refusal_gives_every_row(tmp_path, text):
    file = save_as_named(tmp_path, text)
    message = refusal(file, tmp_path / "out.jsonl")
    for advice, expected in DOUBTFUL[text].items():
        assert advice in message
        assert table(file, *shlex.split(advice)) == expected


@pytest.mark.parametrize("row", ["{},0,0,0", "2024-04-1{},5", "{},take{}.wav,7"])
def test_a_first_line_like_the_rows_and_unlike_names_is_a_row(tmp_path, row):
    lines = [row.format(i, i) for i in range(10)]
    assert table(save(tmp_path / "t.csv", "\n".join(lines)))[1:] == [line.replace(",", "|") for line in lines]


@pytest.mark.parametrize(
    ("first", "row"),
    [
        ("0,1,2", "{},5,7"),
        ("400.5,401.5", "0.{},0.5"),
        ("10,10,20,20", "1{},12,13,14"),
        ("s,1,2", "s,{},7"),
        ("10,10,10,20", "{},7,3,40"),
        ("0,0,0,10,10", "{},7,3,40,1"),
        ("5,5", "{},7"),
    ],
)
def test_a_first_line_of_numbers_that_may_label_the_columns_is_refused(tmp_path, first, row):
    file = save(tmp_path / "t.csv", "\n".join([first, *map(row.format, range(10))]))
    assert "--header yes" in refusal(file, tmp_path / "out.jsonl")
    assert len(records(file, "--header", "yes")) == 10


def test_words_unlike_most_of_their_columns_are_a_header(tmp_path):
    rows = "".join(f"Herr {letter},{letter * 2}\n" for letter in "ABCDEFGH")
    assert table(save(tmp_path / "t.csv", "anrede,kuerzel\n" + rows))[:2] == ["anrede|kuerzel", "Herr A|AA"]
    assert "--header no" in refusal(save(tmp_path / "t.csv", "Ann,ZZ\n" + rows), tmp_path / "out.jsonl")


def test_single_letters_in_quotes_are_a_header_as_bare_ones_are(tmp_path):
    long = "5th " + "avenue" * 1000
    assert records(save(tmp_path / "t.csv", f'"p","q"\n"1st floor","{long}"\n')) == [{"p": "1st floor", "q": long}]


def test_a_key_shows_a_header_only_if_it_is_one_of_its_names(tmp_path):
    file = save(tmp_path / "t.csv", "who,whence\nann,rome\n")
    assert "--header no" in refusal(file, tmp_path / "out.jsonl", "--key", "id")
    assert records(file, "--key", '"Who"') == [{"who": "ann", "whence": "rome"}]


def test_names_that_are_known_from_elsewhere_show_a_header(lite, tmp_path):
    file = save(tmp_path / "t.csv", "who,whence\nann,rome\n")
    row = {"who": "ann", "whence": "rome"}
    assert records(file, "--columns", "who,whence") == records(file, "--declare", "who text") == [row]
    save(tmp_path / "t2.csv", file.read_text())
    assert records(tmp_path / "t*.csv") == [row, row]
    copy(file, tmp_path / "t2.csv", "--mode", "append")
    assert (tmp_path / "t2.csv").read_text() == "who,whence\nann,rome\nann,rome\n"
    lite.sql("CREATE TABLE t (who text, whence text)")
    copy(file, lite)
    assert "--header no" in refusal(save(file, "bob,bern\ncy,oslo\n"), lite, "--mode", "append", "--by-position")
    assert lite.rows("SELECT * FROM t") == [["ann", "rome"]]


def test_a_delimiter_in_a_value_does_not_push_the_next_into_an_empty_last_column(tmp_path):
    file = save(tmp_path / "t.csv", "id,name,note\n1,ann,x\n2,Lee, Bo,\n3,cy,\n")
    assert "line 3: the row has 4 fields" in refusal(file, tmp_path / "out.jsonl")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_an_empty_file_is_called_empty(lite, tmp_path, name):
    assert f"{name} is empty" in refusal(save(tmp_path / name, ""), lite, status=2)


def test_quotes_around_a_timestamp_say_nothing_where_all_with_a_space_has_them(tmp_path):
    file = save(tmp_path / "t.csv", 'id,name,at\n1,"Ann Lee","2024-04-13 10:15:00"\n')
    assert types(file)["at"].startswith("timestamp")


def test_a_header_without_its_first_name_is_advised_on_under_skipped_lines_too(tmp_path):
    file = save(tmp_path / "t.csv", 'Report\n"a","b"\n"r1",1,2\n"r2",3,4\n')
    assert "--skip-lines 1 --row-names" in refusal(file, tmp_path / "out.jsonl", "--skip-lines", 1)
    assert table(file, "--skip-lines", 1, "--row-names") == ["column1|a|b", "r1|1|2", "r2|3|4"]


def test_a_tsv_file_without_tabs_is_not_taken_for_one_column(tmp_path):
    file = save(tmp_path / "t.tsv", "a,b\n1,x\n")
    assert "--delimiter ','" in refusal(file, tmp_path / "out.jsonl")
    assert table(file, "--delimiter", ",") == ["a|b", "1|x"]


def test_a_late_quote_that_hides_rows_is_refused_whatever_is_read_or_rejected(lite, tmp_path):
    file = save(tmp_path / "t.tsv", "id\tnote\n" + "1\tplain\n" * 300_000 + '2\t"open\n3\t27"\n')
    message = refusal(file, lite, "--columns", "id", "--rejects", tmp_path / "rejects.jsonl")
    assert "line 300002" in message
    assert "--ignore-quotes" in message


def test_a_total_under_many_rows_is_refused_or_leaves_the_types_alone(lite, tmp_path):
    file = save(tmp_path / "t.csv", "id,n\n" + "123456789012,1\n" * 100_000 + "Total,100000\n")
    assert "--totals skip" in refusal(file, lite)
    copy(file, lite, "--totals", "skip")
    assert lite.rows("SELECT DISTINCT typeof(id), sum(n) FROM t") == [["integer", "100000"]]


def test_a_late_value_under_a_blank_name_gets_its_column(lite, tmp_path):
    copy(save(tmp_path / "t.csv", "id,,\n" + "12345678,,\n" * 200_000 + "7,late,\n"), lite)
    assert lite.rows("SELECT * FROM t WHERE id = 7") == [["7", "late"]]


def test_rows_without_a_header_make_a_table_and_fill_one_by_position(lite, tmp_path):
    file = save(tmp_path / "t.csv", "7,ann\n8,bob,2.5\n")
    options = ("--header", "no", "--fill-short-rows")
    rows = [["7", "ann", r"\N"], ["8", "bob", "2.5"]]
    copy(file, lite, *options)
    assert lite.rows("SELECT column1, column2, column3 FROM t") == rows
    lite.sql("CREATE TABLE u (id integer, name text, price real)")
    copy(file, lite, "--into", "u", *options)
    assert lite.rows("SELECT id, name, price FROM u") == rows


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("v\n1.1\n1.2\n1.10\n", ["1.1", "1.2", "1.10"]),
        ('v,n\n"1.9",1\n"1.10",2\n', ["1.9", "1.10"]),
        ('v\n"12"\n', ["12"]),
    ],
)
def test_text_that_looks_like_numbers_stays_text(tmp_path, text, values):
    file = save(tmp_path / "t.csv", text)
    assert types(file)["v"] == "text"
    assert [row["v"] for row in records(file)] == values


LOOKALIKES = [
    "1.10",
    "12",
    "-0.50",
    "1e3",
    "true",
    "t",
    "NaN",
    "2024-04-13",
    "13 Apr 2024",
    "Apr 13 2024",
    "Apr 13 2024 1:05 pm",
    "\u00a05",
    "10:15:00",
    "2024-04-13T10:15:00Z",
    "2024-04-13 10:15:00",
    "2024-04-13 10:15:00+02:00",
    "a0112233-4455-6677-8899-aabbccddeeff",
]


@pytest.mark.parametrize("options", [(), ("--header", "no")])
def test_what_was_written_as_text_is_read_back_as_text(pg, pg2, tmp_path, options):
    columns = ", ".join(f"'{text}'::text AS \"{2000 + i}\"" for i, text in enumerate(LOOKALIKES))
    copy(pg, tmp_path / "t.csv", "--query", f"SELECT 1.10 AS price, 'ann' AS name, {columns}", *options)
    copy(tmp_path / "t.csv", pg2, *options)
    assert pg2.rows("SELECT * FROM t") == [["1.10", "ann", *LOOKALIKES]]
    typed = "SELECT data_type FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position"
    assert pg2.sql(typed).split() == ["numeric", *["text"] * (1 + len(LOOKALIKES))]


def test_text_that_starts_like_a_byte_order_mark_keeps_its_start(lite, tmp_path):
    lite.sql("CREATE TABLE t (a TEXT); INSERT INTO t VALUES (char(65279) || 'x')")
    copy(lite, tmp_path / "t.csv", "--table", "t", "--header", "no")
    assert records(tmp_path / "t.csv", "--header", "no") == [{"column1": "\ufeffx"}]


def test_a_row_of_nulls_is_read_back_or_refused(pg, pg2, tmp_path):
    copy(pg, tmp_path / "t.csv", "--query", "SELECT * FROM (VALUES (1, 'a'), (NULL, NULL)) AS v (id, note)")
    pg2.sql("CREATE TABLE t (id int, note text)")
    assert "--keep-blank-rows" in refusal(tmp_path / "t.csv", pg2)
    copy(tmp_path / "t.csv", pg2, "--keep-blank-rows")
    assert pg2.rows("SELECT * FROM t ORDER BY id") == [["1", "a"], [r"\N", r"\N"]]


@pytest.mark.parametrize("text", ["v\n2.5\n3.50\n1.0\n1.00\n", '"v"\n"2.5"\n"3.25"\n', 'v,w\n"2.5","a"\n"3.25","b"\n'])
def test_numbers_stay_numbers_in_any_scale_and_where_all_is_quoted(tmp_path, text):
    assert types(save(tmp_path / "t.csv", text))["v"] == "numeric(15,2)"


WORDS = ["ann", "bob", "rome", "New York", "Lee, Bo", "a;b", "Drama|War", "x y", "Ада", "#7 up"]
STRAY_QUOTES = ['"open', '27"', 'a "b" c']
NAMES = ["id", "name", "city", "amount", "day", "unit price", "note"]
TITLES = ["Spending report", "# exported 2024-05-01, by ann", "# comment", "Orders of April, by ann", "Sales of 2024"]


@dataclass
class Saved:
    text: str
    ending: str
    names: list
    rows: list
    given: list  # the options that nothing in the file could make up for
    true_advice: list  # what its user would agree to, the most telling first


def random_column(chance, count, words):
    make = chance.choice(
        [
            lambda: chance.choice(words),
            lambda: chance.choice(words),
            lambda: chance.choice([0, 1, 7, 2019, 123456]),
            lambda: Decimal(chance.randrange(1, 99999)).scaleb(-2),
            lambda: Decimal(chance.randrange(1000, 99999)).scaleb(-3),
            lambda: f"2024-04-{chance.randint(10, 28)}",
        ]
    )
    return [make() for _ in range(count)]


def numbered(names):
    return [
        f"column{i + 1}" if not name else f"{name}_{names[: i + 1].count(name)}" if name in names[:i] else name
        for i, name in enumerate(names)
    ]


def random_file(chance):
    def sometimes():
        return chance.random() < 0.2

    width, count = chance.choice([1, 2, 2, 3, 5]), chance.choice([1, 1, 2, 3, 8])
    delimiter, end = chance.choice(",,;\t|"), chance.choice(["\n", "\n", "\r\n", "\r"])
    has_decimal_commas = delimiter in ";\t" and chance.random() < 0.5
    never_quotes = width > 1 and sometimes()
    words = [word for word in WORDS if delimiter not in word] + STRAY_QUOTES * 2 if never_quotes else WORDS
    rows = [list(row) for row in zip(*(random_column(chance, count, words) for _ in range(width)), strict=True)]
    has_header, cuts_rows = not sometimes(), sometimes()
    for row in rows[1:]:
        row[1:] = [None if sometimes() else value for value in row[1:]]
    names = chance.sample(NAMES, width) if has_header else [""] * width
    if has_header and width > 2 and sometimes():
        names[chance.randrange(1, width)] = chance.choice(["", names[0]])

    def spell(value):
        text = "" if value is None else str(value)
        if isinstance(value, Decimal) and has_decimal_commas:
            text = text.replace(".", ",")
        return f'"{text}"' if delimiter in text else text

    lines = [delimiter.join(map(spell, row)) for row in [names] * has_header + rows]
    lines[1:] = [line.rstrip(delimiter) if cuts_rows else line for line in lines[1:]]
    above = []
    if has_header and chance.random() < 0.4:
        padding = delimiter * (width - 1) * sometimes()
        title = chance.choice(TITLES)
        above = [(spell(title) if padding else title) + padding] + [padding] * (width == 1 or sometimes())

    # A first line with a delimiter has several fields.
    given = []
    if width == 1 and not has_header and re.search("[,;|]", "".join(lines)):
        given += ["--delimiter", "none"]
    skip = f"--skip-lines {len(above)}"
    spelled = "none" if width == 1 else "tab" if delimiter == "\t" else f"'{delimiter}'"
    true_advice = [
        "--ignore-quotes" if never_quotes else "--trust-quotes",
        f"--header {'yes' if has_header else 'no'}",
        skip,
        f"--delimiter {spelled}",
        f"--decimal {'comma' if has_decimal_commas else 'point'}",
        *["--fill-short-rows"] * cuts_rows,
    ]
    text = "\ufeff" * sometimes() + end.join(above + lines) + end * (not sometimes())
    return Saved(text, "tsv" if delimiter == "\t" else "csv", numbered(names), rows, given, true_advice)


def load_with_advice(file, saved):
    """The rows, and the options that it took."""
    options = list(saved.given)
    while True:
        command = [HEADRACE, "copy", file, "-", "--format", "jsonl", "--quiet", *options]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, timeout=60)
        if result.returncode == 0:
            return [json.loads(line, parse_float=Decimal) for line in result.stdout.splitlines()], options
        advice = [
            words
            for words in saved.true_advice
            if re.search(re.escape(words) + r"(?!\w)", result.stderr) and words.split()[0] not in options
        ]
        assert (result.returncode, bool(advice)) == (3, True), (saved.text, options, result.stderr)
        options += shlex.split(" ".join(advice))


@pytest.mark.parametrize("seed", range(4))
def test_a_random_table_however_saved_loads_equal_at_once_or_by_the_advice(tmp_path, seed):
    chance = random.Random(seed)
    at_once = 0
    for _ in range(100):
        saved = random_file(chance)
        rows, options = load_with_advice(save(tmp_path / f"t.{saved.ending}", saved.text), saved)
        assert rows == [dict(zip(saved.names, row, strict=True)) for row in saved.rows], (saved.text, options)
        at_once += options == saved.given
    assert at_once > 35
