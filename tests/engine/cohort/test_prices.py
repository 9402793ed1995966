import pytest

from engine.cohort.prices import price_faults, read_price_list, read_prices
from engine.model.messages import InputError
from engine.model.tariff import Price
from tests.engine.reading.samples import PATIENTS, csv_text, source, xlsx

PRICES = (Price("age", 0), Price("Na", 7.27, "blood", 5.17), Price("chest x ray", 1200))
ROWS = [["test", "price", "group", "price_in_group"], ["age", 0], ["Na", 7.27, "blood", 5.17], ["chest x ray", 1200]]


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        'Test ,PRICE,Group,Price in group\nage,$0,NA,NA\nNa,$7.27,blood,$5.17\nchest x ray,"$1,200",,\n',
        "Fees 2024\n\ngroup;test;price (€);price_in_group\n;age;0;\nblood;Na;7,27;5,17\n;chest x ray;1.200;\n",
        [*ROWS, ["Total", 1207.27], [], ["Prices exclude tax"]],
        csv_text(ROWS) + "Prices are in dollars, before tax\n",
        [*ROWS, ["n = 3"]],
        xlsx(patients=PATIENTS, prices=ROWS),
    ],
    ids=range(7),
)
def test_a_price_list_goes_through_the_same_reader(content):
    assert read_prices(source(content)) == PRICES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test,price\nage,n/a\ntsh,2\n", "row 2: The price of “age” is missing"),
        ("test,price\nage,1\nblood count,\n", "row 3: The price of “blood count” is missing"),
        ("test,price\nage,1\ntsh,-2\n", "row 3: The price of “tsh” is negative"),
        ("test,price\nage,1\ntsh,cheap\n", "row 3: “cheap”"),
        ("test,price\nage,1\nage,2\n", "priced twice"),
        ("test,price\nage,$1\ntsh,€2\n", "one currency"),
        ("test,amount\nage,1\n", "no column “price”"),
        ("test,price,group,group price\nage,2,a,1\n", "rename the column “group price”"),
    ],
)
def test_nothing_is_free_by_accident(text, message):
    with pytest.raises(InputError, match=message):
        read_prices(source(text))


def test_faults_name_their_cell():
    prices = [*PRICES, Price("", 1), Price("age", -1), Price("crp", 2, "", 1), Price("alt", 2, "blood", float("inf"))]
    assert list(price_faults(prices)) == [(3, "test"), (4, "test"), (4, "price"), (5, "group"), (6, "price_in_group")]


@pytest.mark.parametrize("codec", ["big5", "utf-8", "utf-16"])
def test_a_short_list_may_be_in_a_code_page_or_in_unicode(codec):
    prices, _ = read_price_list(source("test,price\n患者的年齡和性別,1\ncp,2\n".encode(codec)))
    assert prices == (Price("患者的年齡和性別", 1), Price("cp", 2))
