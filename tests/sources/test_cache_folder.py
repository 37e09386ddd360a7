import os
import stat

import pytest

from srdata._base.cache_folder import cache_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes and owners")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_the_folder_is_its_owners_alone_even_if_it_was_not_before(tmp_path):
    folder = cache_folder("kernels")
    assert folder == tmp_path / "srdata" / "kernels"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o755)
    assert stat.S_IMODE(cache_folder("kernels").stat().st_mode) == 0o700


def test_a_drive_that_renumbers_owners_is_used(tmp_path, monkeypatch):
    other = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)
    assert cache_folder("kernels") == tmp_path / "srdata" / "kernels"


def test_another_users_folder_is_never_given(tmp_path):
    if os.getuid():
        pytest.skip("only root can give a folder away")
    os.chown(cache_folder("kernels"), 12345, -1)
    assert cache_folder("kernels") == tmp_path / "srdata" / "kernels-0"
    os.chown(cache_folder("kernels"), 12345, -1)
    with pytest.raises(PermissionError, match="another user"):
        cache_folder("kernels")
