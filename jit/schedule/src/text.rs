//! The text form of schedules, such as `coarsen pack=4x2, tile group=32x8, peel, bind`.

use crate::steps::{Level, Schedule, Step};
use std::fmt;
use updraft_analysis::Error;

/// No setting is greater.
const MOST: u32 = 1024;

/// A setting of a step, and its name.
pub(crate) type Field<'a> = (&'static str, &'a mut dyn Setting);

/// What is written as numbers with an `x` between them.
pub(crate) trait Setting {
    fn numbers(&self) -> Vec<u32>;

    /// Gives nothing if the numbers do not suit.
    fn set(&mut self, numbers: &[u32]) -> Option<()>;

    /// [`Setting::set`] where the first size need be no power of two.
    fn set_any_width(&mut self, numbers: &[u32]) -> Option<()> {
        self.set(numbers)
    }
}

impl Setting for u32 {
    fn numbers(&self) -> Vec<u32> {
        vec![*self]
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        matches!(numbers, [0..=MOST]).then(|| *self = numbers[0])
    }
}

impl Setting for bool {
    fn numbers(&self) -> Vec<u32> {
        vec![(*self).into()]
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        matches!(numbers, [0 | 1]).then(|| *self = numbers == [1])
    }
}

/// Sizes along `x`, `y` and `z`. They are powers of two, and ones at the end are left out.
impl<const N: usize> Setting for [u32; N] {
    fn numbers(&self) -> Vec<u32> {
        self[..=self.iter().rposition(|&size| size != 1).unwrap_or(0)].to_vec()
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        let suits = numbers.len() <= N && numbers.iter().all(|&size| size.is_power_of_two() && size <= MOST);
        suits.then(|| *self = std::array::from_fn(|side| numbers.get(side).copied().unwrap_or(1)))
    }

    fn set_any_width(&mut self, numbers: &[u32]) -> Option<()> {
        let (&width, rest) = numbers.split_first().filter(|(width, _)| (1..=MOST).contains(width))?;
        self.set(&[&[1], rest].concat()).map(|()| self[0] = width)
    }
}

impl Step {
    fn named(name: &str) -> Option<Step> {
        Step::all().into_iter().find(|step| step.name() == name)
    }

    fn set(&mut self, name: &str, numbers: &str) -> Option<()> {
        let numbers: Vec<u32> = numbers.split('x').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let is_pack = matches!(self, Step::Coarsen(_)) && name == "pack";
        let (_, setting) = self.fields().into_iter().find(|field| field.0 == name)?;
        if is_pack { setting.set_any_width(&numbers) } else { setting.set(&numbers) }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut own, mut usual) = (*self, Step::named(self.name()).expect("its own name"));
        write!(f, "{}", self.name())?;
        for (position, ((name, own), (_, usual))) in own.fields().into_iter().zip(usual.fields()).enumerate() {
            // The first setting is the one that readers look for.
            if own.numbers() != usual.numbers() || position == 0 && own.numbers() != [0] {
                write!(f, " {name}={}", own.numbers().iter().map(u32::to_string).collect::<Vec<_>>().join("x"))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().map(Step::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl Schedule {
    /// A word with `=` is a setting of the step before it.
    fn parse(words: &[&str]) -> Result<Schedule, String> {
        let (mut steps, names): (Vec<Step>, Vec<&str>) = (Vec::new(), Step::all().iter().map(Step::name).collect());
        for word in words {
            match (word.split_once('='), steps.last_mut()) {
                (Some((name, numbers)), Some(step)) => step.set(name, numbers).ok_or_else(|| {
                    let names: Vec<&str> = step.fields().iter().map(|field| field.0).collect();
                    format!("`{word}` is no setting of `{}`, which has [{}]", step.name(), names.join(", "))
                })?,
                _ => steps.push(
                    Step::named(word).ok_or_else(|| format!("`{word}` is none of the steps [{}]", names.join(", ")))?,
                ),
            }
        }
        let may_share = |level| matches!(level, Level::Points | Level::Group | Level::Thread);
        let follows = |a: &Step, b: &Step| a.level() < b.level() || a.level() == b.level() && may_share(a.level());
        match steps.windows(2).find(|pair| !follows(&pair[0], &pair[1])) {
            Some(pair) => Err(format!("`{}` cannot follow `{}`", pair[1].name(), pair[0].name())),
            None => Ok(Schedule(steps)),
        }
    }
}

/// What the `updraft.schedule` property asks for.
pub(crate) enum Request {
    Best,
    /// The cost model's choice of this rank, or its last.
    Rank(usize),
    Exactly(Schedule),
    Random(u64),
}

impl Request {
    pub fn parse(property: Option<&str>) -> Result<Request, Error> {
        let text = property.unwrap_or_default().to_lowercase();
        let words: Vec<&str> = text.split([' ', '\t', ':', ',', ';']).filter(|word| !word.is_empty()).collect();
        let no_number = |word| format!("`{word}` is no number");
        let request = match words[..] {
            [] | ["auto"] => Ok(Request::Best),
            ["rank", rank] => rank.parse().map(Request::Rank).map_err(|_| no_number(rank)),
            ["random", seed] => {
                seed.parse::<i64>().map(|seed| Request::Random(seed as u64)).map_err(|_| no_number(seed))
            }
            _ => Schedule::parse(&words).map(Request::Exactly),
        };
        request.map_err(|problem| {
            Error::Schedule(format!(
                "updraft.schedule is `{}`, but {problem}. It takes `auto`, `rank:N`, `random:SEED`, or steps as \
                 -Dupdraft.explain=true prints them, such as `coarsen pack=4, tile group=32x8`, whose sizes are powers of two.",
                property.unwrap_or_default()
            ))
        })
    }
}

/// The `N` of `-Dupdraft.schedule=rank:N`.
pub fn requested_rank(options: &updraft_analysis::Options) -> Result<Option<u32>, Error> {
    let request = Request::parse(options.schedule.as_deref())?;
    Ok(if let Request::Rank(rank) = request { Some(rank.try_into().unwrap_or(u32::MAX)) } else { None })
}
