"""Ranking, wording, and an index that is not whole yet."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest
from code_index_support import LOGIN, UPLOAD, Project, Topics, our_threads, paths, project_fixture  # noqa: F401
from msgspec import structs

from runably_models import RunablyError
from runably_tool import Cancellation, conformance
from runably_tools_code_index import CodeIndexToolset, _index

CODE = {"upload.py": UPLOAD, "login.py": LOGIN}


class TestConformance(conformance.ToolSuite):
    examples = ({"query": "retry"}, {"query": "sign in", "limit": 1})

    @pytest.fixture(autouse=True)
    def _home(self, own_home):
        self.home = own_home

    def context(self, root):
        return structs.replace(super().context(root), home=self.home)

    @asynccontextmanager
    async def open_tool(self, root):
        toolset = Project(root, self.home, CodeIndexToolset(Topics())).add(CODE).toolset
        yield (await toolset.offer(None, ())).tools[0]
        await toolset.aclose()


async def test_words_match_across_case_humps_and_endings(project):
    p = project().add({"a.js": "function retryFailedUpload() {\n}", "b.js": "we.do(where)"})
    assert await p.paths("Where do we retry failing uploads?") == ["a.js"]
    assert await p.paths("where") == ["b.js"]
    assert await p.paths('upload" NEAR(* -body: \0\ud800') == ["a.js"]
    assert (await p.search("absent")).text.startswith("Nothing was found.")
    assert "no words" in (await p.call(" ?! ")).text
    assert "needs a workspace" in (await p.call("a", home=None)).text


async def test_a_result_says_what_it_cut(project):
    p = project().add({"a": "needle\n" * 29 + "x" * 600, "b": "needle in a haystack"})
    text = (await p.search("needle", limit=1)).text
    assert text.startswith("a:1-30\n1:needle\n")
    assert "20:needle\n[It goes on. Use read from line 21.]" in text
    assert "raise limit" in text
    assert "too long to index whole" in (await p.add({"c": "pin " * 200}).search("pin")).text


async def test_words_answer_at_once_and_meaning_fills_in_behind(project):
    p = project(model := Topics()).add(CODE)
    model.gate.clear()
    early = await p.search("retry the blob")
    assert (paths(early), early.data.value["partial"]) == (["upload.py"], True)
    assert "2 of 2 files can be found only by words" in early.text
    assert await p.paths("authenticate") == []
    model.gate.set()
    late = await p.search_whole("authenticate")
    assert (paths(late)[0], late.data.value["partial"]) == ("login.py", False)
    assert (await p.paths("retry"))[0] == "upload.py"
    assert (await p.status())[0].detail.startswith("Files indexed: 2. With embeddings: 2.")


async def test_a_chunk_does_not_rank_lower_for_lacking_its_vector(project):
    p = project(model := Topics()).add({f"{n}.txt": "paint wall" for n in range(120)})
    await p.search_whole("paint")
    model.gate.clear()
    best = (await p.add({"new.txt": "paint fence"}).paths("paint fence"))[0]
    model.gate.set()
    assert best == "new.txt"


@pytest.mark.parametrize("vectors", [[], [[float("nan")] * 3], [1.0]])
async def test_an_embedder_that_fails_costs_only_meaning_and_is_tried_again(project, vectors):
    p = project(model := Topics()).add({"upload.py": UPLOAD})
    model.embed_code = lambda texts: vectors
    outcome = await p.search_until("blob", lambda each: "one vector of finite" in each.text)
    assert paths(outcome) == ["upload.py"]
    del model.embed_code
    assert paths(await p.search_whole("retry")) == ["upload.py"]
    model.embed_query = lambda query: [1, 0]
    assert "differ in length" in (await p.search("blob")).text
    model.embed_query = lambda query: 1 / 0
    outcome = await p.search("blob")
    assert "by words alone, not by meaning. The embedder failed: ZeroDivisionError" in outcome.text
    assert paths(outcome) == ["upload.py"]


@pytest.fixture
def reading(monkeypatch):
    """Files are indexed only once it is set."""
    gate, split = threading.Event(), _index.split
    monkeypatch.setattr(_index, "split", lambda *given: gate.wait(60) and split(*given))
    monkeypatch.setattr(_index, "_READ_SECONDS", 0)
    return gate


async def test_a_search_does_not_wait_out_a_slow_first_pass(project, reading):
    p, said = project(wait=0).add(CODE), []
    outcome = await p.search("blob", progress=said.append)
    reading.set()
    assert "2 of 2 files could not be searched yet" in outcome.text
    assert said == ["Indexing: 2 files to go."]
    assert paths(await p.search_until("blob", paths)) == ["upload.py"]


async def test_a_search_that_is_waiting_can_be_cancelled(project, reading):
    cancellation = Cancellation()
    with pytest.raises(asyncio.CancelledError):
        await (
            project()
            .add(CODE)
            .call("blob", cancellation=cancellation, progress=lambda _: cancellation.cancel())
        )
    reading.set()


async def test_closing_ends_every_thread_and_the_next_search_starts_anew(project):
    p = project(Topics()).add(CODE | {f"{n}.txt": "filler" for n in range(50)})
    await p.search("blob")
    service = p.toolset._started()
    await asyncio.create_task(p.toolset.aclose())
    assert not our_threads()
    with pytest.raises(RunablyError, match="was closed"), service._using(p.root, p.home):
        pass
    again = await asyncio.to_thread(asyncio.run, p.search_whole("retry"))
    assert paths(again)[0] == "upload.py"


async def test_one_toolset_serves_many_workspaces_at_once(project):
    projects = [project(Topics(), f"w{n}").add({f"{n}.py": UPLOAD}) for n in range(11)]
    for each in projects:
        each.toolset = projects[0].toolset
    found = await asyncio.gather(*(each.search_whole("retry") for each in projects))
    assert list(map(paths, found)) == [[f"{n}.py"] for n in range(11)]
    await projects[0].search("retry")
    assert len(projects[0].toolset._started()._indexes) < len(projects)
