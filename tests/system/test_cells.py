import openpyxl

from textclf.corpus.corrections import Corrections
from textclf.corpus.documents import Document, Documents
from textclf.system.workbooks import workbook


def test_excels_limit_counts_an_emoji_twice_and_the_cut_text_is_still_known(tmp_path, capsys):
    text = "ab" + "😀" * 20_000
    with (tmp_path / "a.xlsx").open("wb") as file, workbook(file, [9]) as sheet:
        sheet.add([text])
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A1"].value
    assert cell == text[: 2 + (32_767 - 2) // 2]
    assert "longer texts are cut" in capsys.readouterr().err
    assert (
        Corrections([Documents.of([Document("7", cell)])])
        .has_content(Documents.of([Document("7", text)]))
        .all()
    )
