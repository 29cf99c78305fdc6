"""What is computed from the stored baskets. The folders differ in when they run:

    ndi/, chui/                         after each batch. Each is an `Analysis` (protocol.py) that the stream keeps
    frequent/, bundles/, suggestions/   when a question asks, from a snapshot
    alerts/                             on a thread of the daemon's, from the log

The files beside them hold what several of these, or the questions, share.
"""
