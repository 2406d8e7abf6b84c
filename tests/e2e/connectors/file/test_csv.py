"""CSV as people save it."""

import bz2
import csv
import io
import json
import lzma
import random
import zipfile

import pytest
from files import pipe, records, save, types
from support import copy, headrace, refusal

CLEAN = """id,name,price,day,paid
1,Ада,1234.50,2024-04-13,true
2,"two
lines, ""quoted""\",-0.25,2024-03-04,false
3,"",,,
"""
ROWS = [
    {"id": 1, "name": "Ада", "price": "1234.50", "day": "2024-04-13", "paid": True},
    {"id": 2, "name": 'two\nlines, "quoted"', "price": "-0.25", "day": "2024-03-04", "paid": False},
    {"id": 3, "name": "", "price": None, "day": None, "paid": None},
]
TABLE = "CREATE TABLE t (id int, name text, price numeric(9,2), day date, paid bool)"
IN_POSTGRES = '1|Ада|1234.50|2024-04-13|t 2|two/lines, "quoted"|-0.25|2024-03-04|f 3||||'
CONTENT = """SELECT string_agg(format('%s|%s|%s|%s|%s', id, replace(coalesce(name, 'NULL'), E'\\n', '/'), price, day, paid),
                               ' ' ORDER BY id) FROM t"""


def spelled(delimiter=",", end="\n", prices=("1234.50", "-0.25"), days=("2024-04-13", "2024-03-04"), paid=None):
    yes, no = paid or ("true", "false")
    lines = [
        ["id", "name", "price", "day", "paid"],
        ["1", "Ада", prices[0], days[0], yes],
        ["2", '"two\nlines, ""quoted"""', prices[1], days[1], no],
        ["3", '""', "", "", ""],
    ]
    return "".join(delimiter.join(line) + end for line in lines)


SPELLINGS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": spelled(end="\r\n"),
    "CR CR LF, as Python writes on Windows": spelled(end="\r\r\n"),
    "CR": spelled(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": spelled(";"),
    "tabs": spelled("\t"),
    "bars": spelled("|"),
    "Excel's sep line": "sep=;\r\n" + spelled(";", "\r\n"),
    "decimal commas": spelled(";", prices=("1234,50", "-0,25")),
    "thousands": spelled(prices=('"1,234.50"', "-0.25")),
    "decimal commas between commas": spelled(prices=('"1.234,50"', '"-0,25"')),
    "German": spelled(";", prices=("1.234,50", "-0,25"), days=("13.04.2024", "4.3.2024")),
    "French": spelled(";", prices=("1\u202f234,50", "-0,25"), days=("13/04/2024", "04/03/2024")),
    "American dates": spelled(days=("4/13/2024", "3/4/2024")),
    "American dates with dots": spelled(days=("04.13.2024", "03.04.2024")),
    "named months": spelled(days=("13 Apr 2024", '"March 4, 2024"')),
    "yes and no": spelled(paid=("Yes", "NO")),
    "capitals": spelled(paid=("TRUE", "FALSE")),
    "spaces around numbers": spelled(prices=(" 1234.50 ", " -0.25")),
    "blank rows": "\n" + CLEAN.replace("\n3,", "\n\n,,\n  \n3,") + "\n\n",
    "a title": "Orders of April\n\n" + CLEAN,
    "a title of several fields": "Orders,April,2024\nmade by hand\n\n" + CLEAN,
    "a title from a spreadsheet": "Orders of April,,,,\n,,,,\n" + CLEAN,
    "a delimiter at the end of each line": spelled(end=",\n"),
    "spaces around the names": CLEAN.replace("id,name,", " id , name,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_gives_the_rows_of_the_clean_file(pg, tmp_path, spelling):
    file = save(tmp_path / "t.csv", SPELLINGS[spelling])
    assert records(file) == ROWS
    pg.sql(TABLE)
    copy(file, pg)
    assert pg.sql(CONTENT) == IN_POSTGRES


def test_a_header_matches_in_any_case_and_order(pg, tmp_path):
    pg.sql(TABLE)
    copy(save(tmp_path / "t.csv", "PAID, Name ,Id\nY,007,7\n0,1.50,8\n"), pg)
    assert pg.rows("SELECT id, name, paid FROM t ORDER BY id") == [["7", "007", "t"], ["8", "1.50", "f"]]


@pytest.mark.parametrize(
    ("text", "option", "settings"),
    [
        ("d\n03/04/2024\n", "--date-order", {"dmy": "2024-04-03", "mdy": "2024-03-04"}),
        ("d;x\n1,234;a\n", "--decimal", {"comma": "1.234", "point": "1234"}),
        ('d,x\n1.234,"2,5"\n', "--decimal", {"comma": "1234", "point": "1.234"}),
        ("d;x\n1.234;a\n", "--decimal", {"comma": "1234", "point": "1.234"}),
    ],
)
def test_an_ambiguous_value_names_the_option_that_settles_it(tmp_path, text, option, settings):
    file = save(tmp_path / "t.csv", text)
    message = refusal(file, tmp_path / "out.jsonl", "--rejects", tmp_path / "rejects")
    assert all(part in message for part in ("t.csv, line 2", '"d"', option))
    assert not (tmp_path / "out.jsonl").exists()
    assert {value: str(records(file, option, value)[0]["d"]) for value in settings} == settings


@pytest.mark.parametrize("text", ["d\n03.04.2024\n", "d,n\n03.04.2024,2.5\n", "d;other\n03.04.2024;12/25/2024\n"])
def test_dots_alone_do_not_put_the_day_first(tmp_path, text):
    file = save(tmp_path / "t.csv", text)
    assert "--date-order" in refusal(file, tmp_path / "out.jsonl")
    assert records(file, "--date-order", "dmy")[0]["d"] == "2024-04-03"
    assert records(file, "--date-order", "mdy")[0]["d"] == "2024-03-04"


@pytest.mark.parametrize("text", ["d;n\n03.04.2024;7\n", "d\tn\n03.04.2024\t2,5\n"])
def test_dots_put_the_day_first_beside_semicolons_or_decimal_commas(tmp_path, text):
    assert records(save(tmp_path / "t.csv", text))[0]["d"] == "2024-04-03"


def test_between_commas_what_may_be_a_list_stays_text(tmp_path):
    assert types(save(tmp_path / "t.csv", 'a,b\n"3,05","1,5"\n')) == {"a": "numeric(15,2)", "b": "text"}
    assert records(save(tmp_path / "t.csv", 'a,b\n"3,5",1.25\n')) == [{"a": "3,5", "b": "1.25"}]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('id,"a;b"\n1,x;y\n', {"id": 1, "a;b": "x;y"}),
        ('"a","b",""\n"x","y",""\n', {"a": "x", "b": "y", "column3": ""}),
        ("a,b,c,,\nv,w,x,y,\n", {"a": "v", "b": "w", "c": "x", "column4": "y"}),
    ],
)
def test_an_odd_header_loses_no_column(tmp_path, text, row):
    assert records(save(tmp_path / "t.csv", text)) == [row]


def test_a_space_after_each_delimiter_is_kept_with_a_warning(tmp_path):
    assert "a space after each delimiter" in headrace("copy", save(tmp_path / "t.csv", 'a, b\n1, "x"\n'), "-").stderr


def test_quotes_can_be_plain_text(lite, tmp_path):
    file = save(tmp_path / "t.tsv", 'a\tb\n"Hi" she said\t"x"\n"5 inch\t\n')
    assert "--ignore-quotes" in refusal(file, lite)
    assert records(file, "--ignore-quotes") == [{"a": '"Hi" she said', "b": '"x"'}, {"a": '"5 inch', "b": None}]


def test_a_late_row_settles_the_order_of_dates(lite, tmp_path):
    copy(save(tmp_path / "t.csv", "id,d\n" + "1,03/04/2024\n" * 200_000 + "2,25/12/2024\n"), lite)
    assert lite.rows("SELECT d, count(*) FROM t GROUP BY d") == [["2024-04-03", "200000"], ["2024-12-25", "1"]]


@pytest.mark.parametrize(
    ("values", "inferred"),
    [
        ("1 -9223372036854775808", "bigint"),
        ("1 007", "text"),
        ("1 +491701234567", "text"),
        ("1 12345678901234567890123", "text"),
        ("1 12E3", "text"),
        ("1 0x1F", "text"),
        ("1.2.3 1.2", "text"),
        ("192.168.100.200 1", "text"),
        ("0.1 12.25", "numeric(15,2)"),
        ("0.1 12345678901234567890.123456789", "numeric(38,9)"),
        ("1.5e-7 NaN", "double precision"),
        ("true FALSE", "boolean"),
        ("2024-02-29 2023-02-29", "text"),
        ("2024-02-29T10:00:00Z 2024-02-29T10:00:00+05:45", "timestamp with time zone"),
        ("2024-02-29T10:00:00Z 2024-02-29T10:00:00", "text"),
        ("10:15 3:16", "text"),
        ("00112233-4455-6677-8899-aabbccddeeff", "uuid"),
    ],
)
def test_types_are_inferred_with_caution(pg, tmp_path, values, inferred):
    copy(save(tmp_path / "t.csv", "v,note\n" + "".join(f"{value},x\n" for value in values.split())), pg)
    typed = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum = 1"
    assert pg.sql(typed) == inferred
    expected = ", ".join(f"'{value}'::{inferred}" for value in values.split())
    assert pg.sql(f"SELECT count(DISTINCT v) FROM t WHERE v IN ({expected})") == str(len(values.split()))


@pytest.mark.parametrize("values", [["1.5e-30", "38058312690964938752"], ["1.5", "1" * 45]])
def test_a_long_integer_among_fractions_is_a_number(tmp_path, values):
    """The first is how we write those two doubles ourselves."""
    copy(save(tmp_path / "t.csv", "v\n" + "\n".join(values)), tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text().split() == [f'{{"v":{value}}}' for value in values]


@pytest.mark.parametrize("late", ["007", "1.125", "n/a", "99999999999999999999", "1e3"])
def test_a_late_row_that_does_not_fit_is_never_misread(lite, tmp_path, late):
    text = "v,pad\n" + f"12,{'x' * 100}\n" * 200_000 + f"{late},last\n"
    result = headrace("copy", save(tmp_path / "t.csv", text), lite)
    assert "starting over" in result.stderr
    assert lite.rows("SELECT v FROM t WHERE pad = 'last' UNION ALL SELECT count(*) FROM t") == [[late], ["200001"]]

    message = pipe(text.encode(), "copy", "-", lite, "--into", "u", status=3).stderr.decode()
    assert all(part in message for part in ("standard input, line 200002", late, "--type"))
    assert lite.tables() == ["t"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("x7,a,1,,", ['"id"', "x7"]),
        ("7,a,1.005,,", ['"price"', "1.005", "--round"]),
        ("7,a,1,2023-02-29,", ['"day"', "2023-02-29"]),
        ("7,a,1,3/4/24,", ['"day"', "3/4/24", "century"]),
        ("7,a,1,,maybe", ['"paid"', "maybe"]),
        ("7,a\0b,1,,", ['"name"', "NUL"]),
        ("7,\udce9,1,,", ['"name"', "--encoding"]),
        ('7,"a"b,1,,', ['"name"', "quote"]),
        ("7,a", ["2 fields"]),
        ("7,a,1,,,extra", ["6 fields"]),
    ],
)
def test_an_error_gives_file_line_column_and_value(pg, tmp_path, row, words):
    pg.sql(TABLE)
    file = save(tmp_path / "t.csv", (CLEAN + row + "\n8,z,1,,\n").encode(errors="surrogateescape"))
    message = refusal(file, pg)
    assert all(word in message for word in ["t.csv, line 6", *words]), message
    assert pg.sql("SELECT count(*) FROM t") == "0"

    result = copy(file, pg, "--rejects", tmp_path / "rejects.jsonl")
    assert (result["rows_read"], result["rows_written"], result["rows_rejected"]) == (5, 4, 1)
    assert pg.sql("SELECT string_agg(id::text, '' ORDER BY id) FROM t") == "1238"
    assert json.loads((tmp_path / "rejects.jsonl").read_text())["location"].endswith("t.csv, line 6")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + '4,"never closed,1,,\n', "line 6: a quote of this row is never closed"),
        ("1,2024-01-01\n2,2024-01-02\n", "--header no"),
        (CLEAN.encode("utf-16"), "--encoding UTF-16"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding UTF-16LE"),
        (",".join(f"c{i}" for i in range(5000)) + "\n", "4096"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(lite, tmp_path, text, words):
    assert words in refusal(save(tmp_path / "t.csv", text), lite)
    assert not lite.url.exists()


def test_another_programs_format_is_named(lite, tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert "ZIP" in refusal(tmp_path / "t.xlsx", lite, status=2)
    assert "bzip2 -dc" in refusal(save(tmp_path / "t.csv.bz2", bz2.compress(CLEAN.encode())), lite, status=2)
    assert "xz -dc" in refusal(save(tmp_path / "t.csv.xz", lzma.compress(CLEAN.encode())), lite, status=2)


def test_a_row_past_the_limit_is_refused(lite, tmp_path):
    file = save(tmp_path / "t.csv", f"a,b\n1,2\n3,{'x' * 3_000_000}\n")
    assert "--max-row-bytes" in refusal(file, lite, "--max-row-bytes", 1_000_000)
    copy(file, lite)
    assert lite.sql("SELECT max(length(b)) FROM t") == "3000000"


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "koi8-r"])
def test_another_character_set(tmp_path, encoding):
    assert records(save(tmp_path / "t.csv", CLEAN.encode(encoding)), "--encoding", encoding) == ROWS


def test_a_file_without_a_header(pg, tmp_path):
    file = save(tmp_path / "t.csv", CLEAN.split("\n", 1)[1])
    declared = "id int, name text, price numeric(9,2), day date, paid boolean"
    assert records(file, "--header", "no", "--declare", declared) == ROWS
    pg.sql(TABLE)
    copy(file, pg, "--header", "no")
    assert pg.sql(CONTENT) == IN_POSTGRES


def test_the_options_overrule_what_would_be_guessed(tmp_path):
    file = save(tmp_path / "t.csv", 'made by hand: a,b\nn:v\n1:NA\n2:"NA"\n3:\n')
    options = ("--skip-lines", 1, "--delimiter", ":", "--null", "NA", "--declare", "n text")
    assert records(file, *options) == [{"n": "1", "v": None}, {"n": "2", "v": "NA"}, {"n": "3", "v": ""}]
    assert types(file, *options) == {"n": "text", "v": "text"}


def test_null_and_the_empty_text_stay_apart(pg, pg2, tmp_path):
    values = ["NULL", "''", "'NULL'", r"'\N'", "' '", r"'\.'", "'a\"b'", r"E'\r'", "'null'"]
    pg.sql(f"CREATE TABLE t AS SELECT * FROM unnest(ARRAY[{', '.join(values)}]) WITH ORDINALITY AS v (v, id)")
    content = "SELECT id, encode(convert_to(v, 'UTF8'), 'hex') FROM t ORDER BY id"
    copy(pg, tmp_path / "t.csv", "--table", "t")
    copy(tmp_path / "t.csv", pg2)
    assert pg2.rows(content) == pg.rows(content)
    pg2.sql(f"TRUNCATE t;\n\\copy t FROM '{tmp_path}/t.csv' CSV HEADER")
    assert pg2.rows(content) == pg.rows(content)


def test_formulas_are_escaped_on_request(tmp_path):
    texts = ["=1+1", "+1", "-x", "@SUM(A1)", "\tx", " =1", "plain"]
    source = save(tmp_path / "t.jsonl", "".join(json.dumps({"=a": text, "n": -5}) + "\n" for text in texts))
    plain = list(csv.reader(io.StringIO(headrace("copy", source, "-").stdout)))
    assert plain == [["=a", "n"], *([text, "-5"] for text in texts)]
    safe = list(csv.reader(io.StringIO(headrace("copy", source, "-", "--escape-formulas").stdout)))
    assert safe == [["'=a", "n"], *([f"'{text}", "-5"] for text in texts[:-1]), ["plain", "-5"]]


def test_a_large_file_is_split_whatever_its_quotes_hold(pg, tmp_path):
    chance = random.Random(6)
    pieces = ["\n", '"', ",", "12,x\n", '\n3,"a"\n', "text ", "\r\n"]
    rows = [(i, "".join(chance.choices(pieces, k=chance.choice([1, 9, 400])))) for i in range(40_000)]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "v"), *rows])
    assert "part 4 of" in headrace("plan", tmp_path / "t.csv", pg, "--jobs", 4, "--verbose").stdout
    copy(tmp_path / "t.csv", pg, "--jobs", 4)
    pg.sql(f"CREATE TABLE own (LIKE t);\n\\copy own FROM '{tmp_path}/t.csv' CSV HEADER")
    assert pg.sql("SELECT count(*), count(own) FROM t FULL JOIN own USING (id, v)") == "40000\t40000"

    copy(tmp_path / "t.csv", tmp_path / "again.csv", "--jobs", 4)
    with (tmp_path / "again.csv").open(newline="") as file:
        assert [(int(i), v) for i, v in list(csv.reader(file))[1:]] == rows

    lines = (tmp_path / "t.csv").read_bytes().count(b"\n")
    with (tmp_path / "t.csv").open("a") as file:
        file.write("bad,x\n")
    assert f"line {lines + 1}" in refusal(tmp_path / "t.csv", pg, "--jobs", 4, "--mode", "replace")


def test_a_delimiter_and_a_header_are_the_target_s_where_the_source_has_neither(tmp_path):
    copy(save(tmp_path / "t.jsonl", '{"a": 1, "b": "x"}\n'), tmp_path / "t.csv", "--delimiter", ";", "--header", "no")
    assert (tmp_path / "t.csv").read_text() == "1;x\n"
