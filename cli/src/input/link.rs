//! The ID in a link or a mention.

use jiff::Timestamp;
use tickflake::{Id, Layout};

/// How far another host's clock may be ahead of this one.
const DAY_MS: u64 = 86_400_000;

/// What a link or a mention points to.
pub(crate) struct Link<'a> {
    /// In decimal.
    pub(crate) id: &'a str,
    site: Site,
}

#[derive(Clone, Copy)]
enum Site {
    X,
    Discord,
    /// Any host, with a path like those of Mastodon's posts.
    LikeMastodon,
    Other,
}

impl Link<'_> {
    pub(crate) fn parse(text: &str) -> Option<Link<'_>> {
        match text.strip_prefix('<').and_then(|text| text.strip_suffix('>')) {
            Some(inner) => mention(inner).or_else(|| url(inner)),
            None => url(text),
        }
    }

    /// The layout of the link's `id`, if the site tells it. `given` is that of the other IDs.
    pub(super) fn layout(&self, id: Id, given: Layout) -> Option<Layout> {
        // Read as Mastodon's, any ID of the default layout from after 2011 is in the future.
        let is_past = || {
            let now_ms = Timestamp::now().as_millisecond().unsigned_abs();
            Layout::MASTODON.decode(id).is_ok_and(|parts| parts.unix_ms() < now_ms + DAY_MS)
        };
        match self.site {
            Site::X => Some(Layout::TWITTER),
            Site::Discord => Some(Layout::DISCORD),
            Site::LikeMastodon if given == Layout::default() && is_past() => Some(Layout::MASTODON),
            Site::LikeMastodon | Site::Other => None,
        }
    }
}

/// Discord's `<@user>`, `<@!user>`, `<@&role>`, `<#channel>`, `<:emoji:id>` and `</command:id>`.
fn mention(inner: &str) -> Option<Link<'_>> {
    let named = || {
        let is_named = [":", "a:", "/"].iter().any(|mark| inner.starts_with(mark));
        inner.rsplit_once(':').map(|(_, id)| id).filter(|_| is_named)
    };
    let marked = ["@!", "@&", "@", "#"].iter().find_map(|mark| inner.strip_prefix(mark));
    let id = marked.or_else(named).filter(|id| is_number(id))?;
    Some(Link { id, site: Site::Discord })
}

fn url(text: &str) -> Option<Link<'_>> {
    let address = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    let (host, path) = address.unwrap_or(text).split_once('/')?;
    let is_at = |domains: &[&str]| {
        let host = format!(".{}", host.to_ascii_lowercase());
        domains.iter().any(|domain| host.ends_with(&format!(".{domain}")))
    };
    let path = path.trim_start_matches("#!/").split(['?', '#']).next()?;
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    let site = match parts[..] {
        _ if is_at(&["x.com", "twitter.com"]) => Site::X,
        _ if is_at(&["discord.com", "discordapp.com", "discordapp.net"]) => Site::Discord,
        _ if address.is_none() => return None,
        [user, _] if user.starts_with('@') => Site::LikeMastodon,
        ["users", _, "statuses", ..] => Site::LikeMastodon,
        _ => Site::Other,
    };
    let id = match (site, &parts[..]) {
        (Site::Discord, ["attachments", _, id, ..] | ["channels" | "users" | "events", .., id]) => {
            id
        }
        (Site::Discord, _) => return None,
        // Anything after the post's ID, such as /photo/1, still belongs to that post.
        (_, [_, "status" | "statuses", id, ..] | [_, _, "status" | "statuses", id, ..]) => id,
        (_, ["i", _, id, ..] | ["statuses", id]) => id,
        // On X, a number anywhere else is a user's name. On other sites, a short number is probably
        // a page or a count.
        (Site::LikeMastodon | Site::Other, [.., id]) if id.len() >= 13 => id,
        _ => return None,
    };
    is_number(id).then_some(Link { id, site })
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
