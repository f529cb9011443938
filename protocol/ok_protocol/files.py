"""Writing a file, and any folders that it needs, so that a reader, or a crash, sees all of it or none."""

import contextlib
import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ok_protocol.errors import Code, Refusal

Prepare = Callable[[Path], object]

OCR_CACHE = "logs/ocr-cache.sqlite"
SECRET_NAMES_DIRECTORY = "logs/runtime/secret_names"  # an empty file for each name that was used
EXPORT_PROGRESS = "logs/runtime/export-progress"  # a line that the worker rewrites


def identity_of(folder: Path) -> list[int]:
    """What stays the same when a folder is moved, and is different for a copy."""
    status = folder.stat()
    return [status.st_dev, status.st_ino]


def make_private(path: Path) -> None:
    """Let only its owner access a file or a directory."""
    if sys.platform == "win32":
        import win32api
        import win32security as security

        token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
        user, _ = security.GetTokenInformation(token, security.TokenUser)
        # P inherits nothing from the parent; OICI applies the rule to a directory's new entries.
        inheritance = "OICI" if path.is_dir() else ""
        rule = f"D:P(A;{inheritance};FA;;;{security.ConvertSidToStringSid(user)})"
        descriptor = security.ConvertStringSecurityDescriptorToSecurityDescriptor(rule, 1)
        security.SetFileSecurity(str(path), security.DACL_SECURITY_INFORMATION, descriptor)
    else:
        with contextlib.suppress(PermissionError):  # only its owner can change another user's
            path.chmod(0o700 if path.is_dir() else 0o600)


def make_folder(folder: Path, within: Path | None) -> None:
    """`within` is never made: a project that was moved must not come back as an empty shell."""
    if within and folder.is_relative_to(within) and not within.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The folder was moved or deleted", str(within))
    folder.mkdir(parents=True, exist_ok=True)


def write_atomically(
    path: Path, data: bytes, *, within: Path | None = None, prepare: Prepare | None = None
) -> None:
    """Replace `path` with `data`. `prepare` sees the new file while it is still empty."""
    try:
        _write(path, data, prepare)
    except FileNotFoundError:
        make_folder(path.parent, within)
        _write(path, data, prepare)


def save_users_file(
    path: Path, data: bytes, *, within: Path | None = None, private: bool = False
) -> None:
    """Write a file that people also keep: through its link, and with its mode as they set it.

    A `private` file has a secret in it, so only its owner keeps access.
    """
    real = Path(os.path.realpath(path))

    def keep_mode(draft: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(real, draft)
            if os.name != "nt":
                with contextlib.suppress(PermissionError):
                    shutil.chown(draft, real.stat().st_uid, real.stat().st_gid)
        if private:
            make_private(draft)

    write_atomically(
        real, data, within=within, prepare=keep_mode if private or real.exists() else None
    )


@contextlib.contextmanager
def saving(
    path: Path, advice: str = "Check its permissions, and the disk's space."
) -> Iterator[None]:
    """Turn a failure to write `path` into a refusal."""
    try:
        yield
    except OSError as error:
        message = f"Cannot save {path}: {error.strerror or error}. {advice}"
        raise Refusal(Code.STORAGE, message) from None


def _write(path: Path, data: bytes, prepare: Prepare | None) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        if prepare:
            draft.touch(0o600, exist_ok=False)
            prepare(draft)
        draft.write_bytes(data)
        _replace(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses to replace a file while anyone is reading it.
    for _ in range(50 if os.name == "nt" else 0):
        try:
            draft.replace(path)
        except PermissionError:
            time.sleep(0.01)
        else:
            return
    draft.replace(path)


def elements_file(screenshot: Path) -> Path:
    """Where the elements that were listed with a screenshot are kept."""
    return screenshot.with_suffix(".elements.json")
