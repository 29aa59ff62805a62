import random
from collections import Counter
from datetime import date, timedelta

from mammoqc_service.quality import periods


def days(first, last):
    return [first + timedelta(n) for n in range((last - first).days + 1)]


def test_few_stored_periods_add_up_to_exactly_the_days_of_any_range():
    chance = random.Random(0)
    for _ in range(150):
        first = date(2019, 1, 1) + timedelta(chance.randrange(800))
        last = first + timedelta(chance.randrange(chance.choice([5, 70, 500, 1500])))
        span, covered, terms = periods.trend_span(first, last), Counter(), 0
        for period in periods.overlapping(span, first, last):
            for term, sign in periods.terms(period, first, last).items():
                assert term.span in periods.STORED
                covered.update(dict.fromkeys(days(term.first, term.last), sign))
                terms += 1
        assert {day: n for day, n in covered.items() if n} == dict.fromkeys(days(first, last), 1)
        assert terms <= 62
