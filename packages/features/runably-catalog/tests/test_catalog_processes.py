"""The catalog in processes that start, fork, end, and share a folder."""

import asyncio

import pytest
from catalog_support import priced, site_fixture  # noqa: F401

pytestmark = pytest.mark.slow

REFRESH = "asyncio.run(catalog.refresh())"


async def test_a_cold_lookup_reads_one_file_off_the_loop_and_loads_no_httpx(site):
    await site.load(acme=priced(1), other=priced(2))
    output = await site.process("""
def report(event, arguments):
    if event == "open" and str(folder) in str(arguments[0]):
        print(os.path.basename(arguments[0]), threading.current_thread() is threading.main_thread())
sys.addaudithook(report)
print(lookup().price.input, lookup().price.input, "httpx" in sys.modules)
""")
    assert output.splitlines() == ["models-dev.acme.json False", "1.0 1.0 False"]


async def test_a_fetch_outlasts_the_event_loop_that_began_it(site):
    assert await site.process("print(lookup()); settle()") == "None"
    assert (await site.price(), len(site.requests)) == (1, 1)


async def test_a_refresh_by_another_process_is_noticed(site):
    await site.catalog().refresh()
    assert await site.price() == 1
    site.publish(acme=priced(2))
    await site.process(REFRESH)
    site.clock.advance(10)
    assert (await site.price(), len(site.requests)) == (2, 2)


async def test_a_failure_in_another_process_is_not_repeated(site):
    site.status = 500
    await site.process("lookup(); settle()")
    assert (await site.price(), len(site.requests)) == (None, 1)


async def test_a_reader_sees_whole_files_while_processes_write(site):
    await site.load(acme=priced(1) | {f"model-{n}": {} for n in range(500)})
    writers = asyncio.gather(*(site.process(f"for _ in range(3): {REFRESH}") for _ in range(3)))
    while not writers.done():
        site.clock.advance(10)
        assert await site.price(max_age=float("inf")) == 1
        await asyncio.sleep(0.01)
    await writers
    assert len([*site.folder.iterdir()]) == 2


async def test_a_hanging_fetch_neither_holds_up_the_exit_nor_counts_as_a_failure(site):
    site.open.clear()
    await site.process("""
sent = threading.Event()
sys.addaudithook(lambda event, _: event == "socket.connect" and sent.set())
lookup()
sent.wait()
""")
    assert not site.folder.exists()
    site.open.set()
    assert [await site.price(), await site.price()] == [None, 1]


async def test_a_save_that_has_begun_is_finished_at_exit(site):
    await site.process("""
import atexit
saving, exiting = threading.Event(), threading.Event()
def hold(event, arguments):
    if event == "os.rename" and str(folder) in str(arguments[0]):
        saving.set()
        exiting.wait()
sys.addaudithook(hold)
lookup()
saving.wait()
atexit.register(exiting.set)
""")
    assert {file.suffix for file in site.folder.iterdir()} == {".json", ".index"}


async def test_nothing_is_begun_once_the_process_is_ending(site):
    output = await site.process("""
from runably_catalog._background import background
background().stop()
try:
    asyncio.run(catalog.refresh())
except CatalogError as error:
    print(error)
""")
    assert "the process is ending" in output
    assert (site.requests, site.folder.exists()) == ([], False)


async def test_a_child_forked_during_a_fetch_fetches_for_itself(site):
    output = await site.process("""
import httpx, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns of a fork beside threads.
asked = threading.Event()
def hang(request):
    asked.set()
    threading.Event().wait()
client = httpx.Client(transport=httpx.MockTransport(hang))
stuck = ModelsDevCatalog(folder, url=sys.argv[2], http_client=client)
asyncio.run(stuck.list_models())
asked.wait()
if child := os.fork():
    os.waitpid(child, 0)
else:
    asyncio.run(catalog.refresh())
    print(lookup().price.input)
""")
    assert output == "1.0"
