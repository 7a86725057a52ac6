@echo off
setlocal
set "UPDRAFT_JAVA=java"
if defined JAVA_HOME set "UPDRAFT_JAVA=%JAVA_HOME%\bin\java"
"%UPDRAFT_JAVA%" -XX:TieredStopAtLevel=1 "-Dupdraft.home=%~dp0.." -cp "%~dp0..\lib\updraft.jar;%~dp0..\lib\tools\*" dev.updraft.launcher.TestCommand %*
exit /b %ERRORLEVEL%
