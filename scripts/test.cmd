@echo off
rem Sets up what is missing, then runs the linters and the tests. They use the mouse and keyboard.
setlocal
call "%~dp0lib\setup.cmd"
if not errorlevel 1 call uv run --locked ruff check .
if not errorlevel 1 call uv run --locked mypy
if not errorlevel 1 call uv run --locked lint-imports
if not errorlevel 1 call uv run --locked pytest -q %*
exit /b %errorlevel%
