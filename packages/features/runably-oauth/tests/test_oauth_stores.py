import asyncio
import errno
import json
import os
import stat
import sys
import threading

import keyring.core
import pytest
import rich.pretty
from cryptography.fernet import Fernet
from hypothesis import given
from hypothesis import strategies as st
from keyring.backend import KeyringBackend
from keyring.backends import fail, null
from oauth_support import a_sign_in, python

from runably_models import InvalidInputError, StorageError
from runably_oauth import (
    ApiKey,
    FileCredentialStore,
    KeyringCredentialStore,
    Secret,
    Subscription,
    decode_credential,
    encode_credential,
    save_api_key,
    sign_out,
)

KEY = ApiKey(name="groq", provider="groq", key=Secret("SECRET-key"))


class SmallKeyring(KeyringBackend):
    """In memory, with the size limit that Windows has."""

    priority = 0

    def __init__(self):
        self.entries = {}

    def get_password(self, service, username):
        return self.entries.get((service, username))

    def set_password(self, service, username, password):
        assert len(password.encode("utf-16")) <= 2560
        self.entries[service, username] = password

    def delete_password(self, service, username):
        del self.entries[service, username]


@pytest.fixture(autouse=True)
def vault(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := SmallKeyring())
    return backend.entries


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "home" / "credentials"


@pytest.fixture(params=[FileCredentialStore, KeyringCredentialStore])
def store(request, folder):
    return request.param(folder)


def the_file(store):
    (file,) = store.folder.glob("*.json")
    return file


async def test_a_credential_is_kept_replaced_and_removed(store, vault):
    long = a_sign_in(name="groq", access_token=Secret("a" * 5000), expires_at=12.5, project="p")
    for credential in (KEY, long):
        await store.put(credential)
        assert await type(store)(store.folder).get("groq") == credential
    assert await sign_out(" Groq ", store)
    assert not await sign_out("groq", store)
    assert await store.get("groq") is None
    assert vault == {}


async def test_reading_an_empty_store_leaves_no_trace(store):
    assert await store.get("groq") is None
    assert not store.folder.parent.exists()


async def test_names_stay_apart_and_inside_the_folder(store):
    names = ["alice", "Alice", "alice ", "../alice", "a/b", "a-b", "a.lock", "*", "日本", "x" * 999]
    for number, name in enumerate(names):
        await save_api_key("groq", store, f"key-{number}", name=name)
    assert await sign_out("groq", store, name="*")
    found = [await store.get(name) for name in names]
    assert [key and key.key.reveal() for key in found] == [
        None if name == "*" else f"key-{number}" for number, name in enumerate(names)
    ]
    assert len({file.name.lower() for file in store.folder.glob("*.json")}) == len(names) - 1
    assert [*store.folder.parent.iterdir()] == [store.folder]


async def test_everything_is_private_whatever_the_umask(store):
    usual = os.umask(0)
    try:
        await save_api_key("groq", store, "SECRET-key")
    finally:
        os.umask(usual)
    made = [store.folder.parent, store.folder, *store.folder.iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in made] == [0o700, 0o700, 0o600, 0o600]


async def test_a_home_that_cannot_be_entered_holds_nothing_and_takes_nothing(tmp_path):
    (tmp_path / "file").touch()
    store = FileCredentialStore(tmp_path / "file" / "credentials")
    assert await store.get("groq") is None
    with pytest.raises(StorageError, match=r"file/credentials.*Check the folder"):
        await save_api_key("groq", store, "key")


async def test_a_file_that_cannot_be_read_is_not_taken_for_none(store):
    await store.put(KEY)
    file = the_file(store)
    file.unlink()
    file.mkdir()
    with pytest.raises(StorageError, match="Is a directory"):
        await store.get("groq")


async def test_a_write_that_fails_leaves_the_old_one_and_no_draft(store, monkeypatch):
    await store.put(KEY)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        await store.put(a_sign_in(name="groq"))
    assert await store.get("groq") == KEY
    assert [*store.folder.iterdir()] == [the_file(store)]


async def test_a_writer_that_dies_leaves_the_old_one_and_logout_takes_its_draft(folder):
    store = FileCredentialStore(folder)
    await store.put(KEY)
    script = f"""
import os
from runably_oauth import *
os.fsync = lambda _: os._exit(9)
asyncio.run(save_api_key("groq", FileCredentialStore({str(folder)!r}), "SECRET-new"))
"""
    async with python(script) as child:
        assert await child.wait() == 9
    assert await store.get("groq") == KEY
    assert any(b"SECRET-new" in file.read_bytes() for file in folder.iterdir())
    await sign_out("groq", store)
    assert not any(file.read_bytes() for file in folder.iterdir())


async def test_a_cancelled_write_keeps_the_lock_until_it_is_done(store, monkeypatch):
    writing, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (writing.set(), may_finish.wait()))
    saving = asyncio.create_task(save_api_key("groq", store, "SECRET-key"))
    await asyncio.to_thread(writing.wait)
    saving.cancel()
    try:
        with pytest.raises(StorageError, match="not released"):
            await sign_out("groq", FileCredentialStore(store.folder, lock_timeout=0))
    finally:
        may_finish.set()
    with pytest.raises(asyncio.CancelledError):
        await saving
    assert await store.get("groq") == KEY


async def test_the_lock_holds_across_processes_and_dies_with_its_holder(folder):
    script = f"""
from runably_oauth import *
async def main():
    async with FileCredentialStore({str(folder)!r}).lock("groq"):
        print("held", flush=True)
        sys.stdin.read()
asyncio.run(main())
"""
    store = FileCredentialStore(folder)
    async with python(script) as holder:
        await holder.stdout.readline()
        waiting = asyncio.create_task(save_api_key("groq", store, "SECRET-key"))
        with pytest.raises(StorageError, match=r"not released in 0.2 seconds. Look for"):
            await sign_out("groq", FileCredentialStore(folder, lock_timeout=0.2))
        await save_api_key("xai", store, "other")
        assert await store.get("groq") is None
        assert not waiting.done()
    assert await waiting == await store.get("groq") == KEY


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"version": 1, "credential": {"type": "api_key", "key": "SECRET',
        b'{"version": 1, "credential": {"type": "SECRET"}}',
        b'{"version": 1, "credential": {"type": "api_key", "name": "", "provider": "", "key": 5}}',
        b'{"version": 1}',
        b"\xff\xfeSECRET",
        b'{"version": 1, "credential": ' + b"[" * 100_000,
    ],
    ids=range(7),
)
async def test_a_damaged_file_is_named_and_kept_until_logout(store, content):
    await store.put(KEY)
    file = the_file(store)
    file.write_bytes(content)
    for use in (store.get("groq"), store.put(KEY)):
        with pytest.raises(StorageError, match=rf"{file.name}\. It is damaged") as caught:
            await use
        assert "SECRET" not in str(caught.value)
    assert file.read_bytes() == content
    assert await sign_out("groq", store)
    assert await store.get("groq") is None


async def test_a_newer_format_is_neither_read_nor_overwritten(store):
    await store.put(KEY)
    the_file(store).write_text('{"version": 2, "vault": []}')
    for use in (store.get("groq"), store.put(KEY)):
        with pytest.raises(StorageError, match="newer Runably"):
            await use


async def test_a_file_that_an_editor_saved_reads_the_same(store):
    await store.put(KEY)
    file = the_file(store)
    text = json.dumps(json.loads(file.read_text()), indent=2) + "\n\n"
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert await store.get("groq") == KEY


def test_the_first_format_stays_readable():
    assert a_sign_in(expires_at=5.0) == decode_credential(
        b'{"version":1,"credential":{"type":"sign_in","name":"anthropic","id":"cred_1",'
        b'"subscription":"claude","client_id":"granted-client","client_secret":'
        b'"SECRET-of-the-client","access_token":"SECRET-access","refresh_token":"SECRET-refresh",'
        b'"expires_at":5.0}}'
    )


@given(st.sampled_from(Subscription), st.text(), st.text(), st.none() | st.floats(0, 1e12))
def test_any_sign_in_survives_encoding(subscription, name, token, expiry):
    sign_in = a_sign_in(subscription, name=name, access_token=Secret(token), expires_at=expiry)
    assert {decode_credential(encode_credential(sign_in))} == {sign_in}


@pytest.mark.parametrize("show", [repr, str, "{}".format, rich.pretty.pretty_repr])
def test_no_way_of_showing_a_credential_shows_its_secrets(show):
    shown = show([KEY, a_sign_in(), KEY.key])
    assert "groq" in shown
    assert "SECRET" not in shown


async def test_a_key_is_taken_as_people_paste_it(store):
    assert await save_api_key(" Groq", store, "\ufeff SECRET-key\r\n") == KEY


@pytest.mark.parametrize(
    ("provider", "key", "name"),
    [
        ("groq", " \n", None),
        ("groq", "SECRET key", None),
        ("groq", "SECRET\nx-header: 1", None),
        ("groq", "“SECRET”", None),
        ("groq", "SECRET", " "),
        ("groq", "SECRET", "\x1b[2J"),
        ("", "SECRET", "groq"),
    ],
)
async def test_an_unusable_key_or_name_changes_nothing(store, provider, key, name):
    await store.put(KEY)
    with pytest.raises(InvalidInputError) as caught:
        await save_api_key(provider, store, key, name=name)
    assert "SECRET" not in str(caught.value)
    assert await store.get("groq") == KEY


async def test_what_went_to_the_keyring_never_comes_back_to_a_plain_file(folder, vault):
    plain = FileCredentialStore(folder)
    await plain.put(KEY)
    await KeyringCredentialStore(folder).put(KEY)
    assert b"SECRET" not in the_file(plain).read_bytes()
    assert await plain.get("groq") == KEY
    await plain.put(refreshed := a_sign_in(name="groq"))
    assert b"SECRET" not in the_file(plain).read_bytes()
    assert await plain.get("groq") == refreshed
    ((service, _),) = vault
    assert service == "runably"
    await sign_out("groq", plain)
    assert vault == {}


@pytest.mark.parametrize(
    ("backend", "complaint"),
    [(fail.Keyring, "failed with NoKeyringError"), (null.Keyring, "does not hold its key")],
)
async def test_without_a_keyring_nothing_is_stored_but_logout_works(folder, backend, complaint):
    store = KeyringCredentialStore(folder)
    await store.put(KEY)
    keyring.set_keyring(backend())
    for use in (store.get("groq"), store.put(a_sign_in())):
        with pytest.raises(StorageError, match=complaint):
            await use
    assert await store.get("anthropic") is None
    assert await sign_out("groq", store)
    assert await store.get("groq") is None


async def test_without_its_extra_the_keyring_says_what_to_install(folder, vault, monkeypatch):
    await KeyringCredentialStore(folder).put(KEY)
    monkeypatch.setitem(sys.modules, "keyring", None)
    for use in (FileCredentialStore(folder).get("groq"), KeyringCredentialStore(folder).put(KEY)):
        with pytest.raises(StorageError, match=r"Install runably-sdk\[keyring\]"):
            await use


async def test_a_wrong_key_in_the_keyring_is_reported(folder, vault):
    store = KeyringCredentialStore(folder)
    await store.put(KEY)
    vault[next(iter(vault))] = Fernet.generate_key().decode()
    with pytest.raises(StorageError, match="key does not fit"):
        await store.get("groq")
