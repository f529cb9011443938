@echo off
rem Called by the other scripts. Goes to the checkout, and puts uv on PATH.
cd /d "%~dp0..\.."
set "OK_TOOLS=%LOCALAPPDATA%\ok-runtime\uv"
set "PATH=%PATH%;%OK_TOOLS%\Scripts"
call uv --version >nul 2>nul
if not errorlevel 1 exit /b 0
call py -3 -m venv "%OK_TOOLS%" 2>nul
if errorlevel 1 call python -m venv "%OK_TOOLS%"
if errorlevel 1 (
  echo Install Python 3.14 for x64 from python.org, and run this again. 1>&2
  exit /b 2
)
"%OK_TOOLS%\Scripts\python.exe" -m pip install --quiet uv
exit /b %errorlevel%
