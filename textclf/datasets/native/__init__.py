"""The stratifier's loop over all documents, as compiled code."""

from textclf.native.program import Program

deal = Program(f"{__name__}.dealing", "deal")
