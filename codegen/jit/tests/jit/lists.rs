//! Random programs of list ops, against the interpreter. Old lists and items stay alive at random,
//! so that every way of sharing a buffer is met.

use super::*;

const LIST: &str = "!core.list<tensor<*xf32>>";
const ITEM: &str = "tensor<*xf32>";
const SIGNATURE: &str = "(%t0: tensor<*xf32>, %t1: tensor<*xf32>, %t2: tensor<*xf32>, %whole: memref<?x?x?xf32>, %partial: memref<2xi64>)";

struct Generator {
    dice: Dice,
    lines: Vec<String>,
    /// Names and lengths.
    lists: Vec<(String, usize)>,
    items: Vec<String>,
    results: Vec<(String, &'static str)>,
}

impl Generator {
    fn define(&mut self, op: String, ty: &str) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {op} : {ty}"));
        name
    }

    fn read(&mut self, op: String, ty: &'static str) -> String {
        let name = self.define(op, ty);
        self.results.push((name.clone(), ty));
        name
    }

    fn change(&mut self, which: usize, op: &str, operands: String, len: usize) {
        let old = self.lists.remove(which);
        let name = old.0.clone();
        if self.dice.below(5) == 0 {
            self.lines.push(format!("loop.retain {name}"));
            self.lists.insert(0, old);
        }
        let new = self.define(format!("core.list_{op} {name}, {operands}"), LIST);
        self.lists.push((new, len));
    }

    fn step(&mut self) {
        let which = if self.dice.below(4) == 0 {
            self.dice.below(self.lists.len())
        } else {
            self.lists.len() - 1
        };
        let (list, len) = self.lists[which].clone();
        let at = if self.dice.below(2) == 0 {
            len.saturating_sub(1)
        } else {
            self.dice.below(len.max(1))
        };
        let item = if self.dice.below(25) == 0 {
            "%t2".into()
        } else {
            self.items[self.dice.below(self.items.len())].clone()
        };
        match self.dice.below(14) {
            0..3 if len > 0 => self.change(which, "set", format!("%c{at}, {item}"), len),
            3 | 4 if len > 0 => {
                let got = self.read(
                    format!("core.list_get {list}, %c{at}, %partial {{element = f32}}"),
                    ITEM,
                );
                self.items.push(got);
            }
            5 if len > 0 => self.change(which, "erase", format!("%c{at}"), len - 1),
            6 if len > 0 => {
                drop(self.read(format!("core.list_is_written {list}, %c{at}"), "tensor<i1>"))
            }
            7 => self.change(which, "resize", format!("%c{}", at + 2), at + 2),
            8 => {
                drop(self.read(format!("core.list_stack {list}, %partial {{element = f32}}"), ITEM))
            }
            9 => drop(self.read(
                format!("core.list_concat {list}, %partial {{element = f32, axis = {}}}", at % 2),
                ITEM,
            )),
            10 => drop(self.read(format!("core.list_dim {list} {{axis = {}}}", at % 3), "index")),
            11 => self.change(which, "insert", format!("%c{at}, {item}"), len + 1),
            _ => self.change(which, "insert", format!("%c{len}, {item}"), len + 1),
        }
    }
}

/// The signature, and the lines of the body.
fn program(seed: u64) -> (String, Vec<String>) {
    let (lines, lists, results) = Default::default();
    let mut generator = Generator {
        dice: Dice(seed),
        lines,
        lists,
        items: vec!["%t0".into(), "%t1".into()],
        results,
    };
    let (first, len) =
        [("new %c0 {element = f32}", 0), ("new %c5 {element = f32}", 5), ("from_tensor %whole", 4)]
            [seed as usize % 3];
    let first = generator.define(format!("core.list_{first}"), LIST);
    generator.lists.push((first, len));
    (0..25).for_each(|_| generator.step());
    let lists = generator.lists.into_iter().map(|(name, _)| (name, LIST));
    let (names, types): (Vec<_>, Vec<_>) = generator.results.into_iter().chain(lists).unzip();
    generator.lines.push(format!("return {} : {}", names.join(", "), types.join(", ")));
    (format!("{SIGNATURE} -> ({})", types.join(", ")), generator.lines)
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let mut successes = 0;
    for seed in 0..300 {
        let width = [1, 100][seed as usize % 2];
        let item = |shape: &[usize], first: usize| {
            tensor(shape, (first..).take(shape.iter().product()).map(|n| n as f32))
        };
        let partial = tensor(&[2], [2, width as i64]);
        let inputs = [
            item(&[2, width], 1),
            item(&[2, width], 500),
            item(&[3, width], 900),
            item(&[4, 2, width], 7),
            partial,
        ];

        let (signature, lines) = program(seed);
        let plain: Vec<_> =
            lines.iter().map(String::as_str).filter(|line| !line.starts_with("loop.")).collect();
        let module = parse(&signature.replace("memref", "tensor"), &plain.join("\n"));
        let controls = Controls::new();
        let expected = tenon_interp::run(
            &module,
            module.func("main").unwrap(),
            &inputs,
            &mut Run::new(&controls),
            &Reverse,
        );
        let outcome = run(&compile(&signature, &lines.join("\n")), &inputs);
        successes += usize::from(outcome.is_ok());
        assert!(
            outcome.as_ref().ok() == expected.as_ref().ok(),
            "{module}\n{outcome:?}\nis not\n{expected:?}"
        );
    }
    assert!((150..300).contains(&successes), "{successes}");
}

/// Copying the list in each iteration would take more memory than the limit leaves, as all the
/// views stay alive.
#[test]
fn overwriting_while_views_live_does_not_copy_the_list_each_time() {
    let list = "!core.list<tensor<64xf32>>";
    let compiled = compile(
        &format!("(%x: memref<500x64xf32>, %odd: memref<1xf32>) -> {list}"),
        &format!(
            "%rows = core.list_from_tensor %x : {list}
            %none = core.list_new %c0 {{element = f32}} : !core.list<tensor<?xf32>>
            %ragged = core.list_insert %none, %c0, %odd : !core.list<tensor<?xf32>>
            %r:3 = core.while %c1, %rows, %ragged : index, {list}, !core.list<tensor<?xf32>> (%i: index, %a: {list}, %b: !core.list<tensor<?xf32>>) {{
              %more = core.lt %i, %c500 : tensor<i1>
              core.yield %more
            }} (%j: index, %list: {list}, %views: !core.list<tensor<?xf32>>) {{
              %first = core.list_get %list, %c0 {{element = f32}} : memref<64xf32>
              %kept = core.list_insert %views, %j, %first : !core.list<tensor<?xf32>>
              %changed = core.list_set %list, %j, %first : {list}
              loop.release %first
              %next = core.add %j, %c1 : index
              core.yield %next, %changed, %kept
            }}
            loop.release %r#2
            return %r#1 : {list}"
        ),
    );
    let inputs = [tensor(&[500, 64], samples(500 * 64)), tensor(&[1], [0.0f32])];
    let results = run_with(&compiled, &inputs, 1, &Controls::new().memory_limit(1 << 20)).unwrap();
    assert_eq!(
        results,
        [Value::List(
            std::iter::repeat_n(Tensor::from_vec(&[64], samples(64)).unwrap(), 500).collect()
        )]
    );
}
