use super::*;

/// The name and the text of each file in a folder.
fn listing(folder: &Path) -> BTreeSet<(PathBuf, String)> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap_or_default()))
        .collect()
}

fn new(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"new")
}

#[test]
fn a_failed_write_leaves_every_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("first"), "earlier").unwrap();
    fs::create_dir(path("blocked")).unwrap();
    let before = listing(folder.path());

    for (name, cause) in [
        ("second", "no storage space"),
        ("blocked", "blocked"),
        ("first", "two outputs"),
        ("blocked/../first", "two outputs"),
    ] {
        let mut files = Transaction::default();
        files.add(&path("first"), new).unwrap();
        let full_disk = |out: &mut dyn Write| new(out).and(Err(ErrorKind::StorageFull.into()));
        let message = format!("{:#}", files.add(&path(name), full_disk).unwrap_err());
        assert!(message.contains(cause), "{message}");

        drop(files);
        assert_eq!(listing(folder.path()), before);
    }
}

#[test]
fn a_failed_rename_undoes_those_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("old"), "earlier").unwrap();
    let mut expected = listing(folder.path());

    let mut files = Transaction::default();
    for name in ["old", "absent", "blocked"] {
        files.add(&path(name), new).unwrap();
    }
    fs::create_dir(path("blocked")).unwrap();
    assert!(files.commit().is_err());

    expected.insert((path("blocked"), String::new()));
    assert_eq!(listing(folder.path()), expected);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_replaced_file_keeps_its_links_and_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join("new/folder/real");
        let link = folder.path().join("link");
        write(&real, |out| out.write_all(b"earlier")).unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&real, &link).unwrap();

        write(&link, new).unwrap();
        assert_eq!(fs::read_to_string(&real).unwrap(), "new");
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn dangling_links_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        for (link, target) in [
            ("a", "b"),
            ("b", "file"),
            ("out", "far/away"),
            ("loop", "loop"),
        ] {
            symlink(target, path(link)).unwrap();
        }

        for (given, written) in [("a", "file"), ("out/x", "far/away/x")] {
            write(&path(given), new).unwrap();
            assert_eq!(fs::read_to_string(path(written)).unwrap(), "new");
        }
        assert!(write(&path("loop"), new).is_err());
        assert!(
            ["a", "b", "out", "loop"]
                .map(path)
                .iter()
                .all(|link| link.is_symlink())
        );
    }

    #[test]
    fn an_input_is_known_by_any_of_its_names() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("input"), "").unwrap();
        fs::write(path("other"), "").unwrap();
        symlink("input", path("link")).unwrap();
        symlink("missing/../input", path("detour")).unwrap();

        for name in ["input", "./link", "missing/../input", "detour"] {
            assert!(would_replace(&path(name), &path("input")), "{name}");
        }
        assert!(!would_replace(&path("other"), &path("input")));
    }

    #[test]
    fn commits_to_one_folder_take_turns() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a", "b", "c"].map(|name| folder.path().join(name));
        let commit = |text: &str| {
            let mut files = Transaction::default();
            for path in &paths {
                files
                    .add(path, |out| out.write_all(text.as_bytes()))
                    .unwrap();
            }
            files.commit().unwrap();
        };
        commit("earlier");

        // This thread plays another run, in the middle of its own commit.
        let other_run = lock(folder.path()).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| commit("new"));
            while fs::read_dir(folder.path()).unwrap().count() < 2 * paths.len() {
                assert_eq!(fs::read_to_string(&paths[0]).unwrap(), "earlier");
            }
            for path in &paths {
                fs::write(path, "other").unwrap();
            }
            drop(other_run);
        });
        assert_eq!(
            paths.map(|path| fs::read_to_string(path).unwrap()),
            ["new"; 3]
        );
    }
}
