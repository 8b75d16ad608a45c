"""The time and the peak memory of a forecast on a made-up shop, and on one with ten times the events."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

from relatrix_models.forecasting import Question, fit_forecast
from tests.models.forecasting.shops import shop

CUSTOMERS = (20_000, 200_000)  # about half a million and five million lines
QUESTIONS = (Question("Customer", "Line", 30, "sum", "amount"), Question("Customer", "Line", 30, "next", "product"))


def measure(customers: int, question: Question) -> tuple[int, float, float]:
    """The events, the seconds and the gigabytes."""
    database = shop(customers)
    start = time.perf_counter()
    fit_forecast(database, question)
    seconds = time.perf_counter() - start
    return len(database["Line"]), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    for question in QUESTIONS:
        for customers in CUSTOMERS:
            with ProcessPoolExecutor(1) as own_process:
                events, seconds, gigabytes = own_process.submit(measure, customers, question).result()
            print(f"{question.measure}: {events:,} events in {seconds:.1f} s and {gigabytes:.1f} GB", flush=True)


if __name__ == "__main__":
    main()
