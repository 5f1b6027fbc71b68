"""Spreadsheets of all three formats."""

import csv
import io
import itertools
import re

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.documents.common.number_format import number_format
from tests.support.documents import assert_all_there_in_order, picture, saved
from tests.support.files import make_zip, results
from tests.support.platforms import rounds

NUMBER_CODES = [
    *("0", "0.00", "#,##0", "#,##0.00", "0%", "0.0%", "00000", "000-00-0000", "(000) 000-0000", "#.##", "0.0#"),
    *("0.00E+00", "##0.0E+0", "# ?/?", "# ??/??", "# ?/8", "?/4", '#,##0,"K"', '0.0,,"M"', '0.0 "kg"', "+0.0;-0.0;0.0"),
    *('"$"#,##0.00', "[$€-407] #,##0.00", "[$£-809]#,##0.00;[Red]-[$£-809]#,##0.00", "#,##0.00_);(#,##0.00)"),
    *(
        '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)',
        '[>=1000]0.0,"k";[<=-1000]-0.0,"k";0',
        '"yes";"no";"nil"',
    ),
]
NUMBERS = [0, 0.075, 2.675, 2.5, 501, -1234.567, 123456789, 0.99996]
DATE_CODES = [
    *("yyyy-mm-dd", "dd/mm/yy", "d mmm yyyy", "dddd, mmmm d", "mmm-yy", "h:mm AM/PM", "hh:mm:ss", "[h]:mm", "mm:ss"),
    *("m/d/yyyy h:mm", "mm:ss.00", "[mm]:ss", 'yyyy"年"m"月"d"日"', "[$-409]mmmm d, yyyy;@"),
]
DAYS = [61, 45000.5, 45351.760416666664, 36526.003125]


def workbook(fill, **options):
    with xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True, **options}) as book:
        fill(book, book.add_worksheet("Now"))
    return data.getvalue()


def test_numbers_and_dates_read_as_libreoffice_displays_them(libreoffice, lines_of):
    cases = [*itertools.product(NUMBER_CODES, NUMBERS), *itertools.product(DATE_CODES, DAYS)]

    def fill(book, sheet):
        for row, (code, value) in enumerate(cases):
            sheet.write(row, 0, value, book.add_format({"num_format": code}))

    content = workbook(fill)
    exported = libreoffice({"a.xlsx": content}, "csv:Text - txt - csv (StarCalc):44,34,76")["a.csv"]
    displayed = ["".join(row) for row in csv.reader(io.StringIO(exported.decode()))]
    ours = [line.partition("\t")[2] for line in lines_of("a.xlsx", content)[2:]]
    differences = [
        (case, our, their)
        for case, our, their in zip(cases, ours, displayed, strict=True)
        # LibreOffice pads with spaces, and drops a point with no digit after it, which Excel shows.
        if our.replace(" ", "").rstrip(".") != their.replace(" ", "")
    ]
    assert differences == []


@settings(max_examples=rounds(300), derandomize=True, deadline=None)
@given(st.text('0#?.,%/E+-;@"\\[]<=$ _*ymdhsAP1', max_size=12), st.floats())
def test_no_format_code_keeps_a_sheet_from_being_read(code, value):
    form = number_format(code)
    assert isinstance(form.number(value) + form.exact(value) + form.text("a"), str)


@pytest.fixture(scope="module")
def accounts():
    def fill(book, sheet):
        def code(text):
            return book.add_format({"num_format": text})

        sheet.set_column("A:F", 13)
        sheet.merge_range("B2:D2", "Sales by area", book.add_format())
        sheet.write_row("B3", ["Rate", "Code", "Day", "Cost"])
        sheet.write("B4", 0.07512, code("0.0%"))
        sheet.write("C4", 501, code("00000"))
        sheet.write("D4", 45000, code("d mmm yyyy"))
        sheet.write("E4", 12)
        sheet.write_formula("B5", "=B4*2", code("0%"), 0.15024)
        sheet.write_formula("C5", "=1/0", None, "#DIV/0!")
        sheet.write("D5", True)
        sheet.write("B6", "old rate")
        sheet.set_row(5, None, None, {"hidden": True})
        sheet.set_column("E:E", 13, None, {"hidden": True})
        sheet.write_rich_string("B7", "m", book.add_format({"font_script": 1}), "2")
        sheet.write("C7", "void", book.add_format({"font_strikeout": True}))
        sheet.write_comment("D9", "Check this", {"author": "Ann"})
        old = book.add_worksheet("Old")
        old.write("A1", "stale")
        old.hide()

    return workbook(fill)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_workbook_reads_as_it_is_displayed(kind, accounts, libreoffice, lines_of):
    content = accounts if kind == "xlsx" else libreoffice({"a.xlsx": accounts}, kind)[f"a.{kind}"]
    lines = lines_of(f"a.{kind}", content)
    if kind == "xlsx":
        assert_all_there_in_order(libreoffice({"a.xlsx": accounts}, "pdf")["a.pdf"], lines)
        assert lines[8] == "9\t\t\t\t[comment by Ann: Check this]"
    assert lines[:8] == [
        *("--- sheet Now ---", "row\tA\tB\tC\tD\tE (hidden)", "2\t\tSales by area", "3\t\tRate\tCode\tDay\tCost"),
        *(
            "4\t\t7.5%\t00501\t15 Mar 2023\t12",
            "5\t\t15%\t#DIV/0!\tTRUE",
            "6 (hidden)\t\told rate",
            "7\t\tm^{2}\t~~void~~",
        ),
    ]
    assert lines[8].startswith("9\t\t\t\t[comment") and lines[8].endswith("Check this]")
    assert lines[9:] == ["[merged cells: B2:D2]", "--- sheet Old (hidden) ---", "row\tA", "1\tstale"]
    detailed = lines_of(f"a.{kind}", content, formulas=True)
    assert detailed[4].startswith("4\t\t7.5% [exact: 0.07512]\t00501 [exact: 501]\t15 Mar 2023 [exact: 2023-03-15]")
    assert detailed[5].startswith("5\t\t15% [=B4*2] [exact: 0.15024]\t#DIV/0! [=1/0]")


def test_charts_pictures_links_and_text_boxes(lines_of, session):
    def fill(book, sheet):
        sheet.write_column("A1", ["North", "South"])
        sheet.write_column("B1", [0.25, 0.1234])
        sheet.write_url("C1", "https://example.test/x", string="source")
        chart = book.add_chart({"type": "column"})
        labels = {"value": True, "num_format": "0.0%"}
        chart.add_series({"name": "Growth", "categories": "=Now!A1:A2", "values": "=Now!B1:B2", "data_labels": labels})
        chart.set_title({"name": "By area"})
        sheet.insert_chart("E2", chart)
        sheet.insert_image("E20", "a.png", {"image_data": io.BytesIO(picture()), "description": "A logo"})
        sheet.insert_textbox("E30", "Not audited")
        sheet.set_footer("&LFor R&&D only&RPage &P")

    assert lines_of("a.xltm", workbook(fill))[2:] == [
        *("1\tNorth\t0.25\tsource [link: https://example.test/x]", "2\tSouth\t0.1234"),
        *("--- over E2 ---", "[bar chart: By area]", "\tGrowth", "North\t25.0%", "South\t12.3% [exact: 0.1234]"),
        *("--- over E20 ---", "[picture xl/media/image1.png: A logo]", "--- over E30 ---", "Not audited"),
        "[printed footer: For R&D only Page]",
    ]
    assert session.call("read", path="a.xltm!/xl/media/image1.png").images


def test_what_a_library_did_not_calculate_is_not_taken_for_a_result(lines_of):
    (book := openpyxl.Workbook()).active.append([4, "=A1*2"])
    assert lines_of("a.xlsx", saved(book))[2] == "1\t4\t[not calculated: =A1*2]"
    content = workbook(lambda book, sheet: sheet.write_row("A1", [4, "=A1*2"]))
    assert lines_of("b.xlsx", content)[2] == "1\t4\t0 [perhaps not calculated: =A1*2]"


def test_a_value_that_its_format_hides_and_days_counted_from_1904(lines_of):
    def fill(book, sheet):
        sheet.write("A1", 42, book.add_format({"num_format": ";;;"}))
        sheet.write("B1", 366, book.add_format({"num_format": 14}))

    assert lines_of("a.xlsx", workbook(fill, date_1904=True))[2] == "1\t[hidden: 42]\t1905-01-01"


def test_a_formula_that_was_filled_down_moves_its_references(workspace, call):
    link = '<Relationships><Relationship Id="r" Type="x/{}" Target="{}"/></Relationships>'
    first = '<f t="shared" si="0" ref="B1:C2">LOG10(A1)+$A$1+SUM(A:A,A$1)&amp;"A1"</f>'
    rows = f'<row r="1"><c r="B1">{first}<v>1</v></c></row><row><c r="C2"><f t="shared" si="0"/><v>2</v></c></row>'
    parts = {
        "_rels/.rels": link.format("officeDocument", "/book.xml"),
        "_rels/book.xml.rels": link.format("worksheet", "Sheet.xml"),
        "book.xml": '<workbook xmlns:r="x/2006/relationships"><sheets><sheet name="S" r:id="r"/></sheets></workbook>',
        "sheet.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    make_zip(workspace / "a.xlsx", parts)
    assert call("read", path="a.xlsx", formulas=True).endswith('\t2 [=LOG10(B2)+$A$1+SUM(B:B,B$1)&"A1"]')


def test_paging_through_a_long_sheet_gives_each_row_once(workspace, call):
    content = workbook(lambda book, sheet: [sheet.write_row(row, 0, [f"name {row}", "x" * 40]) for row in range(3000)])
    (workspace / "a.xlsx").write_bytes(content)
    seen, offset = [], ["1"]
    while offset:
        page = call("read", path="a.xlsx", offset=offset[0])
        seen += [line.partition("\t")[2] for line in results(page)]
        offset = re.findall(r"go on with offset=(\d+)", page)
    assert seen[2:] == [f"{row + 1}\tname {row}\t{'x' * 40}" for row in range(3000)]


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("#,##0.00 USD", 12.5, "12.50 USD"),
        ("0 days", 3, "3 days"),
        ("General kg", 2.5, "2.5 kg"),
        ('[$-411]ggge"年"m"月"d"日"(aaa)', 45000, "2023年3月15日(Wed)"),
        ("[$-404]e-mm-dd", 45000, "2023-03-15"),
        ("d/m/bbbb", 45000, "15/3/2566"),
        ("[ss].00", 0.001, "86.40"),
    ],
)
def test_unquoted_words_and_other_calendars(code, value, expected):
    assert number_format(code).number(value) == expected


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_red_negatives_covered_cells_and_fonts_within_a_cell(kind, libreoffice, lines_of):
    def fill(book, sheet):
        sheet.write("A1", -12.5, book.add_format({"num_format": "0.00;[Red]0.00"}))
        sheet.merge_range("A2:B3", "shown", book.add_format())
        sheet.write("B2", 98)
        sheet.write_row("A3", [99, None, "beside"])
        sheet.write("A4", "below")
        arial, symbol = (book.add_format({"font_name": name}) for name in ("Arial", "Symbol"))
        sheet.write_rich_string("A5", "m", arial, "g/L", symbol)

    content = workbook(fill)
    if kind != "xlsx":
        content = libreoffice({"a.xlsx": content}, kind)[f"a.{kind}"]
    assert lines_of(f"a.{kind}", content)[2:7] == [
        *("1\t12.50 [exact: -12.5]", "2\tshown\t[hidden: 98]", "3\t[hidden: 99]\t\tbeside", "4\tbelow", "5\tµg/L")
    ]
