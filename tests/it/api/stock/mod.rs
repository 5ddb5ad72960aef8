mod bulk;
mod buyer_caps;
mod counts;
mod reservations;
mod settling;
mod versions;
