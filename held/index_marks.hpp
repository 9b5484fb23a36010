// The marks that keep git outside from undoing a held change. Both sides share one index, so once git inside
// has committed or checked out a protected file, the user's version looks like an edit that `commit -a` would
// record. Such a file is therefore marked skip-worktree, or is excluded if the index no longer has it.
// Comments in .git/info/exclude say which marks are ours, so that this goes with the index when that is
// copied or restored.
#pragma once

#include "held/holding.hpp"

namespace held {

// Marks the held changes for which IS_WANTED holds, and clears our other marks. Returns false if git has its
// index locked, so that this must be tried again. Unless the caller HAS_LOCK, it does nothing while another
// has.
bool mark_changes(Holding& holding, const std::function<bool(const Change&)>& is_wanted,
                  bool has_lock = false);

// A guard holds this lock while git runs in its sandbox, and then no other process sets marks.
sys::Fd lock_for_git(const Holding& holding);

} // namespace held
