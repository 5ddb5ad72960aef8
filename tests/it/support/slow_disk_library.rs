//! Preloaded into a process, this holds up its flushes while the file `$SLOW_DISK/hung` exists.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::time::Duration;

const RTLD_NEXT: isize = -1;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> extern "C" fn(c_int) -> c_int;
}

fn flush(name: &CStr, file: c_int) -> c_int {
    let folder = PathBuf::from(std::env::var_os("SLOW_DISK").unwrap_or_default());
    while folder.join("hung").exists() {
        let _ = std::fs::write(folder.join("waiting"), "");
        std::thread::sleep(Duration::from_millis(5));
    }
    // SAFETY: the C library has both names, with this signature.
    unsafe { dlsym(RTLD_NEXT as *mut c_void, name.as_ptr())(file) }
}

#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    flush(c"fsync", file)
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    flush(c"fdatasync", file)
}
