import threading

from textclf.system.pool import Pool, in_parallel


def test_results_come_in_order_and_little_is_read_ahead():
    read = []
    calls = ((read.append(number) or number, 2) for number in range(100))
    with Pool(2) as pool:
        squares = pool.map(pow, calls)
        assert (next(squares), len(read)) == (0, 4)
        assert list(squares) == [number**2 for number in range(1, 100)]


def test_leaving_drops_the_work_that_has_not_begun():
    release = threading.Event()
    with Pool(1) as pool:
        pool.submit(release.wait)
        waiting = [pool.submit(int) for _ in range(50)]
        for future in waiting:
            future.add_done_callback(lambda _: all(f.done() for f in waiting) and release.set())
    assert all(future.cancelled() for future in waiting)


def test_a_stream_is_mapped_in_order_on_threads_that_run_at_once():
    both = threading.Barrier(2, timeout=60)
    assert list(in_parallel(lambda n: (both.wait(), -n)[1], range(10), 2)) == list(
        range(0, -10, -1)
    )
