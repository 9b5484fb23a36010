mailbox_library = static_library('mailbox', 'doorbell.cpp', 'mailbox.cpp', dependencies: policy)
mailbox = declare_dependency(link_with: mailbox_library, dependencies: policy)
