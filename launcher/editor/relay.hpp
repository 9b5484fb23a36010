// A process between the launch's stdin and stdout and an agent that serves an editor. See messages.hpp.
#pragma once

namespace launcher {

class EditorRelay {
public:
    // From then on, this process's stdin and stdout lead to the relay.
    EditorRelay();
    EditorRelay(const EditorRelay&) = delete;
    EditorRelay& operator=(const EditorRelay&) = delete;
    // Waits until the editor has been sent all that the agent has written.
    ~EditorRelay();
};

} // namespace launcher
