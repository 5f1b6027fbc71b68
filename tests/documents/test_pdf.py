"""PDF pages, drawn by hand so that each test has one thing on its page."""

import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from moorage import MoorageError
from tests.support.documents import drawn, pdf_file
from tests.support.platforms import rounds

SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q\n"
LEFT = [f"the left column goes on with line {number}" for number in range(6)]
RIGHT = [f"and on the right this is line {number}" for number in range(6)]


def right_aligned(right, y, digits):
    return drawn(right - 6.672 * len(digits), y, digits)


def grid(xs, ys):
    across = "".join(f"{xs[0]} {y} m {xs[-1]} {y} l S\n" for y in ys)
    return across + "".join(f"{x} {ys[0]} m {x} {ys[-1]} l S\n" for x in xs)


@pytest.fixture
def page(lines_of):
    return lambda *parts: lines_of("a.pdf", pdf_file(*parts))[1:]


AMOUNT = st.one_of(st.just(""), st.integers(1, 99_999).map(str))


@settings(
    max_examples=rounds(60),
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    amounts=st.lists(st.lists(AMOUNT, min_size=3, max_size=3).filter(any), min_size=1, max_size=6),
    is_ruled=st.booleans(),
    is_set_right=st.booleans(),
    is_drawn_by_column=st.booleans(),
)
def test_each_amount_stays_under_its_heading(page, amounts, is_ruled, is_set_right, is_drawn_by_column):
    rows = [["Item", "Debit", "Credit", "Total"], *(["Bank fee", *row] for row in amounts)]
    cells = [(row, column, text) for row, texts in enumerate(rows) for column, text in enumerate(texts) if text]
    drawing = grid(range(45, 600, 120), range(714, 713 - 20 * len(rows), -20)) if is_ruled else ""
    for row, column, text in sorted(cells, key=lambda cell: cell[1]) if is_drawn_by_column else cells:
        x, y = 50 + 120 * column, 700 - 20 * row
        drawing += right_aligned(x + 110, y, text) if is_set_right and text.isdigit() else drawn(x, y, text)
    assert page(drawing) == ["\t".join(row) for row in rows]


def test_a_ruled_cell_keeps_its_wrapped_text_but_entries_keep_their_lines(page):
    head = drawn(55, 685, "Item") + drawn(205, 685, "Debit") + drawn(305, 685, "Credit")
    lines = grid([50, 200, 300, 400], [700, 680, 600])
    wrapped = drawn(55, 665, "A fee for the") + drawn(55, 650, "late payment") + drawn(305, 665, "40")
    assert page(lines + head + wrapped)[1:] == ["A fee for the late payment\t\t40"]
    entries = [("Rent", 205, "9"), ("Pay", 305, "7"), ("Tax", 205, "2")]
    body = "".join(
        drawn(55, 665 - 15 * at, name) + drawn(x, 665 - 15 * at, n) for at, (name, x, n) in enumerate(entries)
    )
    assert page(lines + head + body)[1:] == ["Rent\t9\t", "Pay\t\t7", "Tax\t2\t"]


@pytest.mark.parametrize("is_drawn_by_line", [False, True])
def test_two_columns_read_one_after_the_other(page, is_drawn_by_line):
    columns = [
        [drawn(x, 700 - 14 * at, text) for at, text in enumerate(texts)] for x, texts in ((50, LEFT), (320, RIGHT))
    ]
    parts = [part for group in (zip(*columns, strict=True) if is_drawn_by_line else columns) for part in group]
    title, foot = (
        "A title that runs across both of the columns",
        "A last line that runs across both columns, as the title does",
    )
    drawing = drawn(110, 740, title, 20) + "".join(parts) + drawn(150, 590, foot)
    assert page(drawing) == [f"# {title}", *LEFT, *RIGHT, foot]


def test_a_page_that_is_turned_keeps_its_table(page):
    table = (
        drawn(50, 500, "Item")
        + drawn(150, 500, "In")
        + drawn(250, 500, "Out")
        + drawn(50, 480, "Fee")
        + drawn(250, 480, "4")
    )
    assert page(f"q 0 1 -1 0 600 0 cm {table} Q", "/Rotate 90") == ["Item\tIn\tOut", "Fee\t\t4"]


def test_raised_lowered_struck_and_invisible_text(page):
    drawing = (
        "BT /F 12 Tf 50 700 Td (10) Tj /F 8 Tf 5 Ts (6) Tj /F 12 Tf 0 Ts ( of CO) Tj /F 8 Tf -3 Ts (2) Tj 0 Ts ET\n"
    )
    drawing += drawn(50, 680, "was 90 now 80") + "74 684 m 89 684 l S 50 678 m 72 678 l S\n"
    drawing += "BT /F 12 Tf 3 Tr 50 660 Td (not seen) Tj ET"
    assert page(drawing) == ["10^{6} of CO_{2}", "was ~~90~~ now 80", "[hidden: not seen]"]


def test_a_filled_form(page):
    def widget(y, entries):
        return f"<< /Type /Annot /Subtype /Widget /F 4 /Rect [150 {y - 4} 300 {y + 12}] {entries} >>"

    states = "/AP << /N << /Yes 5 0 R /Off 5 0 R >> >>"
    objects = [
        widget(700, "/Parent 10 0 R"),
        widget(680, f"/FT /Btn /T (member) /V /Yes /AS /Yes {states}"),
        widget(660, f"/FT /Btn /T (retired) /V /Off /AS /Off {states}"),
        widget(640, "/FT /Ch /Ff 131072 /T (land) /V (no) /Opt [[(se) (Sweden)] [(no) (Norway)]]"),
        "<< /FT /Tx /T (name) /V <FEFF005A006F00EB> /Kids [6 0 R] >>",
    ]
    labels = "".join(drawn(50, 700 - 20 * at, label) for at, label in enumerate(["Name", "Member", "Retired", "Land"]))
    form = "/AcroForm << /Fields [10 0 R 7 0 R 8 0 R 9 0 R] >>"
    assert page(labels, "/Annots [6 0 R 7 0 R 8 0 R 9 0 R]", form, objects) == [
        *("Name\t[field name: Zoë]", "Member\t[field member: ☒]", "Retired\t[field retired: ☐]"),
        "Land\t[field land: Norway]",
    ]


def test_annotations_stand_by_their_words(page):
    objects = [
        "<< /Subtype /Link /Rect [49 695 73 712] /A << /S /URI /URI (https://example.test/) >> >>",
        "<< /Subtype /Highlight /Rect [49 675 72 692] /T (Ann) /Contents (Too soon) >>",
        "<< /Subtype /FreeText /Rect [50 600 200 620] /Contents (Approved) >>",
    ]
    drawing = drawn(50, 700, "Site of ours") + drawn(50, 680, "May or June")
    assert page(drawing, "/Annots [6 0 R 7 0 R 8 0 R]", "", objects) == [
        *("[Site](https://example.test/) of ours", "May [highlight by Ann: Too soon] or June", "[text box: Approved]")
    ]


def test_a_scan_with_a_stamped_number_is_shown(workspace, session):
    (workspace / "a.pdf").write_bytes(pdf_file(SCAN + drawn(280, 20, "Page 1")))
    result = session.call("read", path="a.pdf")
    assert "mostly a picture" in result.text and "Page 1" in result.text and len(result.images) == 1


def test_a_drawing_is_marked_and_any_page_can_be_seen(workspace, session, call):
    (workspace / "a.pdf").write_bytes(pdf_file(drawn(50, 700, "Sales") + "0 0 1 rg 0 0 300 400 re f"))
    assert call("read", path="a.pdf").endswith(
        '[drawing]\nnote: to see a page with its pictures and drawings, pass pages="1", as_image=true'
    )
    (image,) = session.call("read", path="a.pdf", pages="1", as_image=True).images
    assert Image.open(io.BytesIO(image.data)).convert("RGB").getpixel((100, 1400)) == (0, 0, 255)
    with pytest.raises(MoorageError, match="has 1 pages, and no page 3"):
        call("read", path="a.pdf", pages="3", as_image=True)
    (workspace / "a.txt").write_text("text")
    with pytest.raises(MoorageError, match="as_image is for PDF files"):
        call("read", path="a.txt", as_image=True)


def test_pages_as_images_come_four_at_a_time(workspace, session):
    first, *others = (Image.new("RGB", (30, 2)) for _ in range(7))
    first.save(workspace / "a.pdf", save_all=True, append_images=others)
    result = session.call("read", path="a.pdf", pages="2-", as_image=True)
    assert len(result.images) == 4 and "2 more page(s) are not shown, from page 6 on" in result.text


def test_drawn_checkboxes_show_which_is_ticked(page):
    boxes = "50 699 10 10 re S 50 679 10 10 re S 52 684 m 55 680 l 60 690 l S\n"
    assert page(boxes + drawn(64, 700, "Yes") + drawn(64, 680, "No")) == ["☐ Yes", "☒ No"]


def test_three_columns_under_a_table(page):
    table = "".join(drawn(50 + 190 * (at % 3), 760 - 15 * (at // 3), text) for at, text in enumerate("abcdef"))
    texts = [[f"column {column} has a line {line}" for line in range(4)] for column in range(3)]
    prose = [drawn(50 + 190 * at, 690 - 14 * line, text) for at in range(3) for line, text in enumerate(texts[at])]
    assert page(table + "".join(prose)) == ["a\tb\tc", "d\te\tf", *texts[0], *texts[1], *texts[2]]


def test_a_note_between_rows_does_not_move_their_columns(page):
    head = drawn(50, 700, "Item") + drawn(200, 700, "Debit") + drawn(300, 700, "Credit")
    note = drawn(50, 670, "This fee was agreed by telephone on the first of May")
    rows = drawn(50, 685, "Fee") + drawn(200, 685, "4") + note + drawn(50, 655, "Refund") + drawn(300, 655, "4")
    assert page(head + rows)[-1] == "Refund\t\t4"


def test_a_number_that_nearly_touches_the_next_cell_keeps_its_column(page):
    head = drawn(50, 700, "Qty") + drawn(120, 700, "Name") + drawn(220, 700, "Price")
    row = right_aligned(117, 685, "11") + drawn(120, 685, "Bolt") + right_aligned(290, 685, "4")
    assert page(head + row) == ["Qty\tName\tPrice", "11\tBolt\t4"]


def test_wide_spaces_of_justified_columns_make_no_table(page):
    texts = [[f"{side} long words {letter}" for letter in "abcd"] for side in ("left", "right")]
    lines = [drawn(50 + 280 * at, 700 - 14 * line, text) for at in (0, 1) for line, text in enumerate(texts[at])]
    assert page("30 Tw " + "".join(lines)) == [*texts[0], *texts[1]]


def test_words_that_are_painted_over_are_hidden(page):
    text, cover = drawn(50, 700, "Total 987 due"), "q 1 g 78 696 24 15 re f Q\n"
    assert page(text + cover) == ["Total [hidden: 987] due"]
    assert page(cover + text) == ["Total 987 due"]
    assert page(text + "q 0 0 m 9 0 l 9 9 l W n " + cover + "Q") == ["Total 987 due"]


@pytest.mark.parametrize("correction", ["937", "987", "123"])
@pytest.mark.parametrize("is_one_run", [False, True])
def test_what_is_printed_over_a_painted_out_word_is_whole_and_in_its_place(page, correction, is_one_run):
    in_parts = drawn(104, 700, "due") + drawn(50, 700, "Total") + drawn(80, 700, "987")
    text, cover = drawn(50, 700, "Total 987 due") if is_one_run else in_parts, "q 1 g 78 696 24 15 re f Q\n"
    lines = page(text + cover + drawn(80, 700, correction) + drawn(50, 685, "Thank you"))
    assert lines == [f"Total [hidden: 987] {correction} due", "Thank you"]


PICTURE = "q 24 0 0 15 78 696 cm BI /W 1 /H 1 {} /F /AHx ID {}> EI Q\n"


@pytest.mark.parametrize(
    ("cover", "is_hidden"),
    [
        (PICTURE.format("/BPC 8 /CS /G", "80"), True),
        (PICTURE.format("/IM true", "FF"), False),
        ("q 1 0 0 rg 78 696 24 15 re f Q", True),
        ("q 0 0 1 rg 78 696 m 102 696 l 103 700 103 707 102 711 c 78 711 l f Q", True),
        ("q 0 0 1 rg 78 696 m 102 696 l 78 711 l f Q", False),
    ],
)
@pytest.mark.parametrize("turn", ["", "/Rotate 90"])
def test_a_word_under_a_picture_or_a_shape_is_hidden_if_none_of_it_shows(page, cover, is_hidden, turn):
    assert ("[hidden: 987]" in page(drawn(50, 700, "Total 987 due") + cover, turn)[0]) is is_hidden


@pytest.mark.parametrize(("second", "read"), [("937", "987 937"), ("9870", "987 9870"), ("987", "987")])
def test_two_strings_on_one_spot_keep_their_letters(page, second, read):
    drawing = drawn(50, 700, "Total") + drawn(80, 700, "987") + drawn(80.2, 700, second) + drawn(50, 685, "Thanks")
    assert page(drawing) == [f"Total {read}", "Thanks"]
