"""SurveyMonkey's CSV and Excel exports."""

from textclf.corpus.exports.base import Adapter


class SurveyMonkey(Adapter):
    """Below the questions comes a row that names each box, or the kind of answer."""

    @staticmethod
    def ends_header(cells: list[str]) -> bool:
        """Tell that row by what it calls a question with a written answer."""
        return "Open-Ended Response" in cells
