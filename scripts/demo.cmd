@echo off
rem Sets up what is missing and runs `ok demo`. It uses the mouse for a few seconds.
setlocal
call "%~dp0lib\setup.cmd"
if not errorlevel 1 call uv run --locked --no-dev ok demo
exit /b %errorlevel%
