# shellcheck shell=bash
# The bugs of `scripts/plant-bugs pool`, which the simulation of the pool's protocol must catch.
#
#   plant NAME TESTS FILE OLD NEW    replaces the first OLD in src/FILE, and runs the tests named like TESTS

rules=stores/pool/rules.rs admin=stores/pool/admin.rs link=stores/pool/link.rs
session=stores/pool/session.rs choice=stores/choice.rs

plant "the floor is written with the new head" shows_its $rules \
    '_ => self.new_head(view),' '_ => Head { floor_ms: Some(self.floor_after(view)), ..self.new_head(view) },'
plant "no confirming read" shows_its $session 'rules::confirms(&after.view_of_head(), record)' 'true'
plant "a confirming read that skips the identity" shows_its $rules \
    'view.settled().is_some_and(|settled| settled.head.generation' 'view.head.is_some_and(|head| head.generation'
plant "the identity is the generation" shows_its $rules '(view.random, view.identity)' '(view.identity, view.identity)'
plant "an older generation's record is trusted" shows_its $rules 'slot.generation() == head.generation' 'true'
plant "a lease is resumed on its holder's word" shows_its $rules '(None, None) if may_resume &&' '(None, None) if'
plant "no margin in the floor" shows_its $rules 'self.ttl_ms + millis(MARGIN)' 'self.ttl_ms'
plant "no margin in resuming" shows_its $rules 'view.now_ms + millis(MARGIN) <' 'view.now_ms <'
plant "a claim before the floor" shows_its $rules '_ if now_ms < floor_ms' '_ if false'
plant "the head is read before the nodes" shows_its $link \
    'keys.iter().map(String::as_str).chain([HEAD_KEY])' '[HEAD_KEY].into_iter().chain(keys.iter().map(String::as_str))'

plant "a token alone proves a record to be one's own" shows_its $link \
    'own == entry.value()' 'own.split(" skew").next().unwrap().rsplit("owner").next() == entry.value().split(" skew").next().unwrap().rsplit("owner").next()'
plant "a copy releases its twin's lease" shows_its $rules '.filter(|_| view.is_own_write)?' '?'
plant "a copy resumes over its twin's released record" shows_its $rules ' && successor.is_none()' ''
plant "an unseen rollback is not distrusted" shows_its $rules 'known_until_ms.max(floor_ms) < held.end_ms' 'false'
plant "a claim picks among few nodes" other_side $choice 'CANDIDATES: usize = 128' 'CANDIDATES: usize = 64'
plant "a claim does not avoid abandoned nodes" other_side $choice '< AVOIDED_FOR_MS' '> AVOIDED_FOR_MS'

plant "a vanished node counts as unused" keys_vanish $rules '_ if head.granted.may_have(node)' '_ if false'
plant "a record is written to an absent key" keys_vanish $rules 'self.keys_can_vanish && view.slot.is_none()' 'false'
plant "a claim before a vacancy's floor" keys_vanish $rules 'if now_ms < start_ms' 'if false'
plant "a deletion ignores vanished records" keys_vanish $admin 'has_all_slots(&all, old)' 'true'

main_pool=stores/main_pool/mod.rs vetted=stores/main_pool/session.rs
plant "a holder takes the place from a pool that has granted a lease" two_pools $main_pool \
    '!main.is_settled && standing' 'standing'
plant "a claim does not look at the main pool's record afterwards" two_pools $vetted \
    'self.join(Standing::Granted)' 'Ok::<_, Error>(())'
plant "a lease is resumed without the main pool's record" two_pools $vetted 'old.end_ms <= new.start_ms' 'false'
