package lockstock;

/**
 * What the locks, semaphores and latches of one client share.
 *
 * @param upkeep carries renewals and releases, on connections and a thread that no waiter uses
 */
record Context(
        Session session, Session upkeep, Holdings holdings, Permits permits, Closing closing, Lines lines, Pace pace) {
    Context(Session session, Session upkeep) {
        this(session, upkeep, new Holdings(), new Permits(), new Closing(), new Lines(), new Pace());
    }
}
