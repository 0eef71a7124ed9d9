"""Answering one query from an index."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import structs

from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._errors import NoModelError
from runably_tools_code_index._files import Omission, read_source
from runably_tools_code_index._index import Index, Survey
from runably_tools_code_index._model import Model
from runably_tools_code_index._ranking import Candidate, by_meaning, by_words, fuse
from runably_tools_code_index._results import Findings, Span
from runably_tools_code_index._store import File, Store, open_store
from runably_tools_code_index._vectors import Similarities, unit_vectors


def search(index: Index, survey: Survey, model: Model, query: str, limit: int) -> Findings:
    """Search what has been read so far, and plan the embeddings that were found wanting."""
    unread = index.unread()
    with open_store(index.folder) as store, store.snapshot():
        known = index.files(store)
        files = {known[p].id: known[p] for p in survey.paths if p in known and p not in unread}
        lexical = by_words(store, query, files)
        ranked, no_model, unembedded = list(lexical), None, list[str]()
        try:
            embedder = model.load()
            likeness = _compare(index, store, embedder, query)
        except NoModelError as error:
            no_model = str(error)
        else:
            ranked = fuse(lexical, by_meaning(store, likeness, files), likeness)
            unembedded = [each.path for each in files.values() if each.embedded_by != embedder.name]
        stale: set[int] = set()
        spans = list(islice(_current(ranked, files, index, store, stale), limit + 1))
    index.plan_embedding([*unembedded, *(path for path in survey.paths if path in unread)])
    left_out = Counter[str](
        {Omission.DENIED: survey.denied, Omission.UNREADABLE: survey.unreadable}
    )
    left_out.update(each.omission for each in files.values() if each.omission)
    return Findings(
        spans=spans[:limit],
        more=len(spans) > limit,
        files=len(survey.paths),
        unread=len(survey.paths) - len(files) + len(stale),
        unembedded=len(unembedded),
        left_out=+left_out,
        no_model=no_model,
    )


def _compare(index: Index, store: Store, embedder: Embedder, query: str) -> Similarities:
    try:
        vector = unit_vectors([embedder.embed_query(query)], 1)[0]
    except Exception as error:
        raise NoModelError(f"The embedder failed: {error!r}") from error
    try:
        return index.vectors.compare(store, embedder.name, vector)
    except ValueError as error:
        raise NoModelError(
            f"The vectors of {embedder.name!r} differ in length. Give a new model a new name."
        ) from error


def _current(
    ranked: Iterable[Candidate],
    files: Mapping[int, File],
    index: Index,
    store: Store,
    stale: set[int],
) -> Iterator[Span]:
    """The spans whose file is still as it was indexed. The other files are added to `stale`."""
    checked: set[int] = set()
    for candidate in ranked:
        file = files[candidate.file]
        if file.id not in checked and read_source(index.root / file.path).digest != file.digest:
            stale.add(file.id)
        checked.add(file.id)
        if file.id not in stale:
            yield Span(file.path, **structs.asdict(store.chunk(candidate.chunk)))
