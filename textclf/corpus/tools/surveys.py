"""The CSV and Excel exports of survey tools, which have further rows below the column names."""

from textclf.corpus.tools.base import Adapter


class Qualtrics(Adapter):
    """Below Qualtrics' column names come a row of questions and a row of import ids."""

    @staticmethod
    def ends_header(cells: list[str]) -> bool:
        """Tell the row of import ids."""
        return cells[0].startswith('{"ImportId"')


class SurveyMonkey(Adapter):
    """Below SurveyMonkey's questions comes a row that names each box, or the kind of answer."""

    @staticmethod
    def ends_header(cells: list[str]) -> bool:
        """Tell that row by what it calls a question with a written answer."""
        return "Open-Ended Response" in cells
