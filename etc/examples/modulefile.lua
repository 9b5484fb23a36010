-- An Lmod module. Link to it from a directory on MODULEPATH, as agent-sandbox.lua; it finds the installation from there.
whatis("Runs AI coding agents in a sandbox that can still use Slurm")
local file = capture("readlink -f '" .. myFileName() .. "'")
local prefix = file:match("^(.*)/share/agent%-sandbox/")
prepend_path("PATH", pathJoin(prefix, "bin"))
prepend_path("MANPATH", pathJoin(prefix, "share/man"))
prepend_path("XDG_DATA_DIRS", pathJoin(prefix, "share"))
