//! Follows `extends`.

use std::collections::BTreeSet;

use ironwake_api::ServerClass;

use super::Problem;
use super::problem::suggestion;

/// The positions in `all`, which is sorted by name, of a class's ancestors in the order in which
/// they apply, and then its own. With them, what is wrong with the class's own `extends`.
pub fn trace(all: &[&ServerClass], start: usize) -> (Vec<usize>, Vec<Problem>) {
    let (mut lineage, mut problems) = (Vec::new(), Vec::new());
    let mut seen = BTreeSet::from([start]);
    // Each class on the way up, with how many of its parents have been visited.
    let mut path = vec![(start, 0)];
    while let Some((class, visited)) = path.last_mut() {
        let Some(name) = all[*class].spec.extends.get(*visited) else {
            lineage.push(*class);
            path.pop();
            continue;
        };
        *visited += 1;
        let field = format!("spec.extends[{}]", path[0].1 - 1);
        match all.binary_search_by(|class| class.name().cmp(name)) {
            Ok(parent) if parent == start => {
                let mut names: Vec<&str> = path.iter().map(|(at, _)| all[*at].name()).collect();
                names.push(name);
                let cycle = names.join(" extends ");
                problems.push(Problem::new(field, format!("a cycle: {cycle}")));
            }
            Ok(parent) if seen.insert(parent) => path.push((parent, 0)),
            Err(_) if path.len() == 1 => {
                let hint = suggestion(name, all.iter().map(|class| class.name()));
                let message = format!("no ServerClass is named {name:?}{hint}");
                problems.push(Problem::new(field, message));
            }
            Ok(_) | Err(_) => {}
        }
    }
    (lineage, problems)
}
