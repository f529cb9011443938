& "$PSScriptRoot/demo.cmd" @args
exit $LASTEXITCODE
