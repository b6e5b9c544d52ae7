"""Qualtrics' CSV and Excel exports."""

from textclf.corpus.exports.base import Adapter


class Qualtrics(Adapter):
    """Below the column names come a row of questions and a row of import ids."""

    @staticmethod
    def ends_header(cells: list[str]) -> bool:
        """Tell the row of import ids."""
        return cells[0].startswith('{"ImportId"')
