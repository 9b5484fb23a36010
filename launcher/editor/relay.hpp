// A process between the launch's stdin and stdout and an agent that serves an editor. See messages.hpp.
#pragma once

#include "sys/text.hpp"

namespace launcher {

class EditorRelay {
public:
    // If the COMMAND serves an editor, this process's stdin and stdout lead to the relay from then on. Throws
    // if the agent would have another way to the editor.
    explicit EditorRelay(const sys::Strings& command);
    EditorRelay(const EditorRelay&) = delete;
    EditorRelay& operator=(const EditorRelay&) = delete;
    // Waits until the editor has been sent all that the agent has written.
    ~EditorRelay();

    const bool is_on;
};

} // namespace launcher
