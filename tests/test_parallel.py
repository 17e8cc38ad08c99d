import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest

from kgtool.parallel import in_order, in_threads


def test_results_keep_their_order_whichever_ends_first():
    def work(number):
        time.sleep(0.002 * (number % 3))
        return number * 2

    assert list(in_threads(work, range(20))) == list(range(0, 40, 2))


def test_only_a_few_items_are_taken_ahead():
    numbers = count()
    with ThreadPoolExecutor(2) as threads:
        assert list(islice(in_order(threads, str, numbers, 3), 2)) == [(0, "0"), (1, "1")]
    assert next(numbers) == 5


def test_a_failure_ends_the_work():
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda number: 1 / (3 - number), count()))
