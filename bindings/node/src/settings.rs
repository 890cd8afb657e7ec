//! The arguments of `open`, and making a pool.

use std::{ffi::OsString, ops::RangeInclusive, time::Duration};

use napi::bindgen_prelude::*;
use napi_derive::napi;
use tickflake::{
    __private::{Config, Place, as_strict_as_node},
    Generator, GeneratorBuilder, Id, Regression, Store, route,
};

use crate::{
    args::{Arg, MAX_SAFE, Options},
    background,
    errors::throw,
};

const POOL_OPTIONS: &[&str] = &["pool", "layout", "ttlMs", "separate", "detectLoss"];
const GENERATOR_OPTIONS: &[&str] =
    &["mustExist", "nodes", "nodeSpan", "above", "claimTimeoutMs", "onRegression", "maxLeadMs"];

/// What `open` was given.
#[derive(Debug)]
pub(crate) struct Settings {
    config: Config,
    nodes: Option<Vec<RangeInclusive<u64>>>,
    node_span: Option<u64>,
    above: Option<Id>,
    claim_timeout: Option<Duration>,
    on_regression: Option<Regression>,
    max_lead: Option<Duration>,
}

impl Settings {
    pub(crate) fn read(
        env: &Env,
        url: Option<Unknown>,
        given: Unknown,
        variables: Object,
    ) -> Result<Settings> {
        let options = Arg::setting(env, &"options", given)
            .options(&[POOL_OPTIONS, GENERATOR_OPTIONS].concat())?;
        Ok(Settings {
            config: config(env, url, &options, variables)?,
            nodes: options.get(&"nodes")?.map(|nodes| read_node_ranges(env, nodes)).transpose()?,
            node_span: options.get(&"nodeSpan")?.map(|span| span.whole(MAX_SAFE)).transpose()?,
            above: options.get(&"above")?.map(Arg::id).transpose()?,
            claim_timeout: options.get(&"claimTimeoutMs")?.map(Arg::milliseconds).transpose()?,
            on_regression: options.get(&"onRegression")?.map(Arg::parse).transpose()?,
            max_lead: options.get(&"maxLeadMs")?.map(Arg::milliseconds).transpose()?,
        })
    }

    pub(crate) fn builder(self) -> std::result::Result<GeneratorBuilder, tickflake::Error> {
        let mut builder = self.config.apply(Generator::builder())?;
        if let Some(nodes) = self.nodes {
            builder = builder.node_ranges(nodes);
        }
        if let Some(span) = self.node_span {
            builder = builder.node_span(span);
        }
        if let Some(id) = self.above {
            builder = builder.above(id);
        }
        if let Some(timeout) = self.claim_timeout {
            builder = builder.claim_timeout(timeout);
        }
        if let Some(policy) = self.on_regression {
            builder = builder.on_regression(policy);
        }
        if let Some(lead) = self.max_lead {
            builder = builder.max_lead(lead);
        }
        Ok(builder)
    }
}

/// A hash that is the same for two calls of `open` if one lease can serve both.
#[napi(catch_unwind)]
fn fingerprint(env: &Env, url: Option<Unknown>, given: Unknown, variables: Object) -> Result<u64> {
    let settings = Settings::read(env, url, given, variables)?;
    // `Debug` hides the URL, and libpq's variables fill in what a URL leaves out.
    let url = match &settings.config.place {
        Some(Place::Url(url)) => Some(url),
        _ => None,
    };
    let is_of_libpq = |name: &OsString| name.as_encoded_bytes().starts_with(b"PG");
    let libpq: Vec<_> = std::env::vars_os().filter(|(name, _)| is_of_libpq(name)).collect();
    let layout = settings.config.layout().to_string();
    Ok(route::key(format!("{settings:?} {layout} {url:?} {libpq:?}").as_bytes()))
}

#[napi(catch_unwind)]
fn create_pool<'env>(
    env: &'env Env,
    url: Option<Unknown>,
    given: Unknown,
    variables: Object,
    is_unused: bool,
) -> Result<Object<'env>> {
    let options = Arg::setting(env, &"options", given).options(POOL_OPTIONS)?;
    let config = config(env, url, &options, variables)?;
    let create = move || match is_unused {
        true => config.store()?.create_assuming_unused(config.layout()),
        false => config.store()?.create(config.layout()),
    };
    background::run(env, create, Ok)
}

/// `variables` is the caller's `process.env`, of which a worker thread or a Jest test has a copy.
fn config(
    env: &Env,
    url: Option<Unknown>,
    options: &Options<'_>,
    variables: Object,
) -> Result<Config> {
    let variable = |name: &str| variables.get::<String>(name).ok().flatten();
    let flag = |name| options.get(name)?.map(|flag| flag.get("true or false")).transpose();
    let config = Config {
        place: url
            .map(|url| Arg::setting(env, &"store", url).text().map(Place::Url))
            .transpose()?,
        pool: options.get(&"pool")?.map(|pool| pool.text()).transpose()?,
        layout: options.layout()?,
        ttl: options.get(&"ttlMs")?.map(Arg::milliseconds).transpose()?,
        must_exist: flag(&"mustExist")?.unwrap_or(false),
        separate: flag(&"separate")?.unwrap_or(false),
        detect_loss: flag(&"detectLoss")?,
    };
    let config = config.or_variables(|name| variable(name).map(OsString::from));
    let mut config = config.map_err(|error| throw(env, error))?;
    if let Some(Place::Url(url)) = &mut config.place {
        *url = as_strict_as_node(url, variable("PGSSLMODE").as_deref());
    }
    Ok(config)
}

fn read_node_ranges(env: &Env, nodes: Arg<'_>) -> Result<Vec<RangeInclusive<u64>>> {
    let read_range = |(index, pair)| {
        let name = format!("nodes[{index}]");
        let pair = Arg::setting(env, &name, pair);
        let read_bound = |bound_index: usize, bound| {
            Arg::setting(env, &format_args!("{name}[{bound_index}]"), bound).whole(MAX_SAFE)
        };
        match pair.get::<Vec<Unknown>>("a [first, last] pair")?[..] {
            [first, last] => Ok(read_bound(0, first)?..=read_bound(1, last)?),
            ref items => Err(pair.refuse(format_args!(
                "must be a [first, last] pair, not an array of length {}",
                items.len()
            ))),
        }
    };
    let pairs: Vec<Unknown> = nodes.get("an array of [first, last] pairs")?;
    pairs.into_iter().enumerate().map(read_range).collect()
}
