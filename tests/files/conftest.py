import pytest


@pytest.fixture
def write(tmp_path):
    def write(content, name="model"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def formats(shared_data):
    return shared_data / "formats"
