import pytest

from textclf.corpus.demo import tickets


def test_the_seed_decides_the_tickets():
    assert list(tickets(20, 30, 1)) == list(tickets(50, 30, 1))[:20] != list(tickets(20, 30, 2))


def test_tickets_have_the_length_asked_for():
    lengths = [len(ticket.text.split()) for ticket in tickets(500, 200, 1)]
    assert sum(lengths) / 500 == pytest.approx(200, rel=0.1)
