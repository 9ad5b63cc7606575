import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HONE_DB", raising=False)
    monkeypatch.delenv("HONE_BASE_DB", raising=False)
