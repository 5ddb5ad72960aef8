package lockstock;

import java.util.List;
import lockstock.LockView.Holder;

/** The holders of a name that a lock object speaks of: all, those in one mode, or the one with a pool's member. */
record Scope(String mode, String member) {
    static final Scope ALL = new Scope(null, null);
    static final Scope READERS = new Scope("shared", null);
    static final Scope WRITER = new Scope("exclusive", null);

    List<Holder> holders(LockView view) {
        return view.holders().stream().filter(this::covers).toList();
    }

    /** Whether the member may be with a holder that the view leaves out. */
    boolean isInDoubt(LockView view) {
        return member != null && view.unlisted() > 0 && holders(view).isEmpty();
    }

    boolean isLocked(LockView view) {
        return equals(ALL) ? view.locked() : !holders(view).isEmpty() || isInDoubt(view);
    }

    private boolean covers(Holder holder) {
        if (member == null) {
            return mode == null || mode.equals(holder.mode());
        }
        // An exclusive holder has the whole pool.
        return holder.mode().equals("exclusive")
                || (holder.members() != null && holder.members().contains(member));
    }
}
