from textclf.system import console


def test_users_text_stays_text(capsys):
    console.table(["label", "count"], [["[bold]:smile:\x1b[2J", 1234]])
    assert "[bold]:smile:\\x1b[2J   1,234" in capsys.readouterr().out
