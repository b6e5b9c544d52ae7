"""Descriptions, maps and hierarchies, as people write them."""

import pytest

from tests.corpus.reading import saved
from textclf.config import LabelsConfig
from textclf.corpus.label_files import read_descriptions, read_relabelling
from textclf.errors import DataError

LONG = "Anything about a parcel or a courier"
MEANINGS = {"billing": "Invoices", "shipping": LONG}


@pytest.mark.parametrize("known", [(), ["billing", "shipping"]])
@pytest.mark.parametrize(
    "content",
    [
        f"billing,Invoices\nshipping,{LONG}\n",
        f"description,label\nInvoices,billing\n{LONG},shipping\n",
        f"label,description,notes\nbilling,Invoices,\nshipping,{LONG},ask Legal\n",
        f"Our codebook\n\nId;Category;Definition\n1;billing;Invoices\n2;shipping;{LONG}\n",
        f"Kategorie\tBeschreibung\nbilling\tInvoices\nshipping\t{LONG}\n",
        f"<billing>\tInvoices\n<shipping>\t{LONG}\n",
        f"__label__billing,Invoices\n__label__shipping,{LONG}\n",
        f'{{"billing": "Invoices", "shipping": "{LONG}"}}',
        f'{{"meaning": "Invoices", "tag": "billing"}}\n{{"tag": "shipping", "meaning": "{LONG}"}}',
    ],
)
def test_descriptions_are_read_in_any_layout(content, known):
    assert read_descriptions(known, str(saved(content))) == MEANINGS


def test_codes_are_labels_and_their_header_is_not():
    for header in ("Code,Title", "Nummer,Wortlaut"):
        path = saved(f"{header}\n10.0,invoice charge\n20.0,NA\n")
        assert read_descriptions((), str(path)) == {"10": "invoice charge", "20": ""}


def test_the_column_that_has_the_corpuss_labels_is_theirs():
    path = saved("code,name,description\nB1,Billing,Invoices\nS1,Shipping,Parcels\n")
    assert read_descriptions(["b1"], str(path))["b1"] == "Billing: Invoices"
    assert read_descriptions(["billing"], str(path))["billing"] == "Invoices"


@pytest.mark.parametrize(
    "content",
    [
        "billing,money\nrefund,money\n",
        "parent,child\nmoney,billing\nmoney,refund\n",
        "Category,Subcategory\nmoney,billing|refund\n",
        "level 1,level 2\nmoney,billing\nMoney ,refund\n",
        "label,parent,notes\nmoney,NA,\nbilling,money,\nrefund,money,new\nother,NULL,\n",
        '{"money": ["billing", "refund"]}',
    ],
)
def test_a_hierarchy_follows_its_header(content):
    parents = read_relabelling(LabelsConfig(hierarchy=str(saved(content)))).parents
    assert parents == {"billing": ["money"], "refund": ["money"]}


@pytest.mark.parametrize(
    "content",
    [
        "a,x\nb,\n",
        "new,old\nx,a\n,b\n",
        "from,to,notes\n<a>,x,\nb,\\N,gone\n",
        '{"a": "x", "b": null}',
    ],
)
def test_a_map_follows_its_header(content):
    assert read_relabelling(LabelsConfig(map=str(saved(content)))).renames == {"a": "x", "b": ""}


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("a,x\nb,NA\n", "a.csv:2: 'NA' could be a new name"),
        ("a,x\nc,x\nd,x\nb,y,z\n", "a.csv:4.*3 cells"),
    ],
)
def test_a_doubtful_map_is_refused(content, fault):
    with pytest.raises(DataError, match=fault):
        read_relabelling(LabelsConfig(map=str(saved(content))))
