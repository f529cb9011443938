& "$PSScriptRoot/test.cmd" @args
exit $LASTEXITCODE
